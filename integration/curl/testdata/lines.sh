# Each line runs under sh, in a directory with a few files: with curl, and with
# `rebound curl` and plain `rebound` under that name. A leading "!" says that it
# fails, and a "=" before that leaves out the plain form, which differs on purpose.
# Then curl and `rebound curl` run it against each of the troubles, such as a 404.
# "# not with TROUBLE: why" skips one, for a difference that the manual lists.
#
# $U and $OTHER are HTTP servers, $S is HTTPS with HTTP/2, $OLD stops at TLS 1.2,
# $SOCK is a Unix socket, $PROXY is a proxy and $DOWN refuses connections.
# A made-up host always comes with --resolve, so that no failure asks the DNS.
# Any path serves a short file, except:
#
#   /status/N         answers with status N
#   /flaky/N          does so to the first request only
#   /to/N?url=URL     redirects with status N
#   /named?as=NAME    offers a file name
#   /packed/CODING    is compressed
#   /hang             never answers; /hang/once does so to the first request only
#   /stall            stops in the middle of its first answer
#   /chunked

# Downloads
curl $U
curl -fsSL $U/install.sh | wc -c
curl -fsSL $U/to/302 -o tool && chmod +x tool
curl -sSfLo tool $U/to/301
curl --fail --silent --show-error --location --output old.txt $U/to/308
curl -O $U/releases/v1.2/app.tar.gz
curl -fsSLO "$U/dl/app.zip?token=1#top"
curl -LO $U/to/302
curl $U/old.txt --remote-name
curl -sO $U/my%20file.txt
curl -sO 127.0.0.1:$PORT/bare.txt
curl -fsSL --output-dir . -O $U/a.deb
curl -fsSL --create-dirs --output-dir cache/debs -O $U/a.deb
curl -fLo .vim/autoload/plug.vim --create-dirs $U/plug.vim
curl -s --create-dirs --output-dir out -o sub/x.txt $U
curl -s --output-dir out -o - $U
curl -fL -C - -O $U/big.iso
curl --continue-at - -o part $U/big.iso
curl -sOJ "$U/named?as=%22notes%202.txt%22"
curl -fsSLJO "$U/to/302?url=/named?as=app-1.0.tgz"
curl -s --remote-name --remote-header-name "$U/named?as=two%20words.txt%3B%20size=27"
curl -sOJ "$U/named?as=../../escape.txt"
curl -sOJ "$U/named?as=%22C:%5Cdir%5Cwin.txt%22"
curl -sOJ --create-dirs --output-dir dl "$U/named?as=/abs/x.txt"
curl -sOJ "$U/named?as=x.txt" -w '%{filename_effective}'
curl -sOJ "$U/named?as=plain.txt%3B%20filename*=UTF-8''other.txt"
curl -sOJ $U/unnamed.txt
curl -sJ "$U/named?as=x"
! curl -fsSOJ "$U/named?as=report.pdf"
! curl -fsSL -o old.txt $U/status/404
! curl -fsSLO $U/status/403
curl -fs -o old.txt -H 'If-None-Match: "v1"' $U
curl -s -r 0-4 $U
curl -s --range 20- -o tail $U
curl -sr -5 $U
curl -sL -r 3-5 $U/to/302
! curl -fs -r 900-999 $U
curl -s --compressed $U/packed/gzip
curl --compressed -fsSL $U/packed/deflate -o page
curl -s --compressed $U/plain
curl -s $U/packed/gzip | gunzip
curl -s -H 'Accept-Encoding: gzip' --compressed $U/packed/gzip -w '%{size_download}'
! curl -s --compressed $U/packed/unheard-of
curl -sN $U/chunked
curl --no-buffer --no-progress-meter --url $U/chunked
curl -q -#fLo tool $U/to/302
curl --disable --progress-bar -sl $U
curl -sg "$U/api?filter[name]=x&ids={1,2}"
curl --globoff -s "$U/a/../b/./c"

# Looking at the answer
curl -s -o /dev/null -w '%{http_code}' $U/healthz
curl -s -o /dev/null -w "%{http_code}\n" $U/status/404
curl --write-out '%{response_code}' --silent --output /dev/null $U/status/500
curl -so /dev/null -w '%{http_code} %{redirect_url}' $U/to/301
curl -so /dev/null -w '%{redirect_url}' "$U/to/302?url=/done%23token=a%252Fb"
curl -so /dev/null -w '%{redirect_url}' "$U/to/302?url=myapp://login/done?code=1"
curl -fso /dev/null -w '%{http_code}' $U/to/302
curl -Ls -o /dev/null -w '%{url_effective} %{num_redirects} [%{redirect_url}]' "$U/to/302?url=/to/301"
curl -sIL -o /dev/null -w '%{url_effective}' "$U/to/302?url=$OTHER/tag/v2.0"
curl -s -w '\n%{http_code}' $U/status/422
curl -s -o old.txt -w '%{http_code}' $U/status/400
[ "$(curl -s -o /dev/null -w '%{http_code}' $U/status/401)" = 401 ]
! curl -fs -o /dev/null -w '%{http_code} %{size_download}' $U/status/404
! curl -s --retry 0 -o /dev/null -w '%{http_code} %{url_effective} %{size_download}' $DOWN
curl -s -o f -w '%{content_type}\t%{size_download}\t%{size_header}\t%{num_headers}\t%{filename_effective}\r\n' $U
curl -s -o /dev/null -w '%{method} %{url} %{http_version} %{remote_ip}:%{remote_port} %{num_connects} %{exitcode}' $U/x
curl -s -o /dev/null -w '%header{etag} %header{X-Request-ID} [%header{absent}]' $U
curl -s -o /dev/null -w '%{time_total} %{time_namelookup} %{time_connect} %{time_appconnect} %{time_starttransfer}' $U | tr 0-9 n
curl -s -o /dev/null -w '%{size_upload}' --data-binary @large.bin $U
curl -s -o /dev/null -w @format $U
echo '%{http_code}' | curl -s -o /dev/null -w @- $U
curl -s -w '100%% {x} %x \q %{stderr}%{http_code}%{stdout}.' $U 2>log
curl -s -w 'a%{onerror}b' $U
! curl -fs -w 'a%{onerror}b' $U/status/404
curl -si $U
curl -s --include $U/status/404
curl -si $U/chunked
curl -siL $U/to/302
curl -si $U/to/302
curl -si -o both $U
curl -si -H 'If-None-Match: "v1"' $U
curl -si --compressed $U/packed/gzip
curl -si -H 'Connection: close' $U
! curl -sif $U/status/404
curl -I $U
curl -sI $U | grep -i '^content-length' | tr -d '\r'
curl -sI $U/to/302 | awk '/^Location/ {print $2}'
curl --head --silent $U/status/404 | head -1
curl -sIL $U/to/303
curl -sI -X GET $U
curl --output /dev/null --silent --head --fail $U/exists
! curl --output /dev/null --silent --head --fail $U/status/404
curl -sD - -o /dev/null $U
curl -sD - $U
curl -sSL -D got.headers -o body $U/to/307
curl -s --dump-header old.txt $U
! curl -fs -D got.headers $U/status/404
! curl -s --retry 0 -D got.headers $DOWN
curl -sv $U 2>&1 | grep -E '^(> GET|> Host|< HTTP|< Etag)' | tr -d '\r' # not with a cut body: -v shows the retries
curl -sk --verbose $S/x 2>&1 | grep -E '^(> GET|< HTTP|< etag)' | tr -d '\r' # not with a cut body: -v shows the retries
curl -sS --fail-with-body $U
! curl -sS --fail-with-body $U/status/422
! curl -s --fail-with-body -o error.json -w '%{http_code}' -d x $U/status/400
curl -fs --no-fail $U/status/404

# Requests
curl -s -X POST -H 'Content-Type: application/json' -d '{"text":"deployed"}' $U/hook
curl -sXPUT $U/item/1 -d @data.json -H content-type:application/json
curl -s -d=x -sd== -d= -o=out $U
curl -s -d -d=x --data -o=y --silent -A=z $U
curl -s --request DELETE --url $U/item/1 --header 'Authorization: token abc'
curl -s -X POST $U/restart
curl -s --json @data.json $U
curl -s -X PATCH --data-binary @data.json $U
curl -s -d a=1 -d b=2 --data @form.txt $U
cat data.json | curl -s -d @- $U
curl -s --data-raw '@not-a-file' --data-raw 'b=c d' $U
curl -s --data-urlencode 'text=50% off & more: é+~*' $U
curl -s --data-urlencode 'just text' --data-urlencode '=a=b' --data-urlencode 'mail=a@b.c' $U
curl -s -d id=7 --data-urlencode body@form.txt --data-urlencode @page.html $U
curl -sG --data-urlencode 'query=up{job="api"}' -d limit=5 $U/api/v1/query
curl -s --get "$U/search?lang=en" -d q=x
curl -sGI -d a=1 $U
curl -sG -X POST -d a=1 $U
curl -s -T data.json $U/bucket/
curl -s --upload-file large.bin $U/bucket/key
tr a-z A-Z <page.html | curl -s -T - $U/key # not with 302 with -L: curl cannot send a pipe again
curl -s -F file=@logo.png $U/upload
curl -s -F channel=dev -F 'title=two words' -F doc=@data.json -F page=@./page.html $U
curl -s --form 'f=@data.json;type=application/json' --form 'g=@form.txt;filename=other.pdf' $U
curl -s -F 'f=@"logo.png";filename="a;b \"c\".png";type=image/x-icon' $U
curl -s -F 'text=<form.txt' -F 'page=<page.html' -F 'typed=<form.txt;type=text/plain' $U
curl -s -F 'meta={"a":1,"b":"c"};type=application/json;charset=utf-8' -F 'css="a; b"' -F empty= -F 'pad= x ' $U
curl -s -F before=1 -F big=@large.bin -F between=2 -F again=@large.bin -F after=3 $U
cat page.html | curl -s -F 'f=@-' $U
cat page.html | curl -s -F 'f=@-;filename=in.txt' $U
curl -s -X PUT -H 'Content-Type: multipart/form-data' -F f=@logo.png $U
curl -s -H 'Content-Type: multipart/related' -F 'm={};type=application/json' -F f=@logo.png $U
curl -s --form-string 'text=@a; b="c"' --form-string 'pad= <x ' -F n=1 $U
! curl -s -F f=@missing $U
! curl -s -T missing $U
! curl -s -F a=b -d c $U
curl -s -A 'Mozilla/5.0 (X11; Linux)' -e https://app.test/ $U
curl -s --user-agent '' --referer '' $U
curl -s -A one -H 'User-Agent: two' $U
curl -sL -e ';auto' $U/to/302
curl -s -b 'session=abc; theme=dark' $U
curl -s --cookie a=1 --cookie b=2 $U
curl -s -u admin:s3cret $U
curl -s http://me:pw@127.0.0.1:$PORT/
curl -s --oauth2-bearer t0ken $U
curl -s -u a:b --oauth2-bearer t0ken $U
curl -s -H @headers -H 'Accept:' -H 'X-Empty;' -H 'Host: app.test' $U

# Redirects
curl -sL -d a=1 $U/to/302
curl -sL -d a=1 $U/to/303
curl -sL -d a=1 $U/to/307
curl -sL -d a=1 $U/to/300
curl -sL -F f=@logo.png $U/to/308
curl -sL -F a=1 $U/to/301
curl -fsSL -X PATCH $U/to/301
curl -fsSL -X PATCH $U/to/302
curl -fsSL -X OPTIONS $U/to/302
curl -sL -T data.json $U/to/302
curl -sL -T data.json $U/to/303
curl -sL -T data.json $U/to/307
curl -sL -u a:b -H 'X-Trace: 1' "$U/to/302?url=$OTHER/x"
curl -sL --oauth2-bearer t0ken "$U/to/302?url=/to/302?url=$OTHER/x"
! curl -fsSL "$U/to/302?url=/status/404"
curl -sL --max-redirs 1 $U/to/302
curl -sL --max-redirs -1 $U/to/302
! curl -sL --max-redirs 1 -w '%{http_code} %{num_redirects}' "$U/to/302?url=/to/301"

# Connections
curl -sk $S
curl --insecure -sI $S
curl -ski --http1.1 $S
! curl -fsS $S
curl -s --cacert $CERT $S -w '%{http_version}'
CURL_CA_BUNDLE=$CERT curl -fsS $S
CURL_CA_BUNDLE=missing curl -fsS $U
! CURL_CA_BUNDLE=missing curl -fsS $S # not with a refused connection: local files are checked first
curl -s --cacert $CERT --cert $CERT --key $KEY $S
curl -skE $BOTH -d x $S
! curl -sk --cert $CERT $S # not with a refused connection: local files are checked first
curl --proto '=https' --tlsv1.2 -sSf --cacert $CERT $S/rustup-init.sh
curl -sk --tlsv1.2 $OLD
curl -sk --tlsv1.3 $S
! curl -sk --tlsv1.3 $OLD
! curl --proto =https -sSf $U
! curl --proto -all,https -skL "$S/to/302?url=$U"
curl --proto =http,https,ftp -skL "$U/to/302?url=$S"
curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
curl -s --cacert $CERT --resolve app.test:$SPORT:127.0.0.1 https://app.test:$SPORT/x
curl -s --resolve "*:$PORT:127.0.0.1" http://any.test:$PORT/x
curl -s --unix-socket $SOCK http://localhost:$PORT/v1.43/containers/json
http_proxy=$PROXY curl -s --unix-socket $SOCK -X POST http://localhost:$PORT/restart
curl -s -x $PROXY --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
curl -s --proxy me:pw@${PROXY#*//} $U/x
no_proxy=example.test,127.0.0.1 curl -s -x $PROXY $U/x
http_proxy=$PROXY curl -s -x '' --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
http_proxy=$PROXY ALL_PROXY=$DOWN curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
ALL_PROXY=$PROXY curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
http_proxy=$PROXY HTTP_PROXY=$OTHER curl -s -u a:b --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
http_proxy=$PROXY no_proxy=app.test NO_PROXY=b.test curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
http_proxy=$PROXY no_proxy='b.test .app.test' curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
all_proxy=$PROXY curl -s $U/x
all_proxy=$PROXY NO_PROXY=.test curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
curl -4fsS http://localhost:$PORT/ip
curl -s --connect-timeout 5 --max-time 30 $U
curl -s --connect-timeout 9.5 -m 0 --ipv4 $U
! curl -s -m 2 $U/hang

curl -s1 --cacert $CERT $S
curl -sL --proto-redir =https -k "$U/to/302?url=$S"
! curl -sL --proto-redir =https $U/to/302
curl -s -x $PROXY --noproxy example.test,127.0.0.1 $U/x
http_proxy=$PROXY curl -s --noproxy '*' --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
http_proxy=$PROXY no_proxy=app.test curl -s --noproxy '' --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x

# Where the plain form differs
= curl -s $U/status/404
= curl -s -o old.txt $U/status/500
= curl -fs $U/to/302
= curl -s -d a=1 $U/to/303
= curl -sOJ $U/old.txt
= curl -s "$U/api?ids[]=1&filter\[name\]=\{x\}"
= ! curl -s "$U/api?filter[name]=x"
= HTTP_PROXY=$PROXY curl -s --resolve app.test:$PORT:127.0.0.1 http://app.test:$PORT/x
= HTTP_PROXY=$OTHER ALL_PROXY=$PROXY curl -s $U/x
= http_proxy=$PROXY curl -s $U/x

# Retries
curl -fsSL --retry 3 $U/flaky/503
curl -fsS --retry 3 --retry-delay 1 -o got $U/flaky/500
curl -fs --retry 5 --retry-max-time 60 --retry-connrefused -O $U/flaky/408
curl -fs --retry 2 --retry-all-errors $U/flaky/507
curl -fs --retry 2 -T data.json $U/flaky/502
curl -fs --retry 2 -F f=@large.bin $U/flaky/429
curl -fs --retry 1 -o /dev/null -w '%{http_code}' $U/flaky/504
curl -s --retry 1 -o page -w '%{http_code}' $U/status/503
! curl -fs --retry 2 --retry-delay 1 $U/status/503
! curl -fs --retry 0 $U/status/503
! curl -fs --retry 3 $U/status/404
! curl -fs --retry 3 $U/status/501
! curl -fs --retry 1 --retry-connrefused $DOWN
curl -fs --retry 5 --retry-delay 3 -m 2 $U/flaky/503
curl -fs --retry 2 -m 2 $U/hang/once
curl -fs --retry 2 -m 2 -o got $U/stall
! curl -fs --retry 1 -m 2 $U/hang
! curl -fs --retry 5 -m 2 --retry-max-time 1 $U/hang
