package fetch

import "github.com/rebound/rebound/cmd/rebound/internal/flags"

// help fits a screen of 80 by 24.
const help = `Usage: rebound [flags] URL      also: rebound curl|batch|exec|plan --help
Send an HTTP request, retry when that is safe, and fail on an error status.
  rebound -L -o app.tgz https://example.com/app.tgz
  rebound --json '{"text":"deployed"}' https://example.com/hook
It takes curl's usual flags, such as -fsSL and --retry. See --help all.
  -X METHOD   -H 'Name: value'   -u USER:PASSWORD   --cacert FILE
  -d, --data-binary, --json DATA   POST it; @FILE reads a file and @- stdin
  -T FILE     PUT it; - is stdin          -o FILE  save it, once it is whole
  -L          follow redirects            -m T     limit the whole run
  -s          be silent; -S shows errors  -w TEXT  print the status and more
  --sha256 HEX  check the saved file      --mirror URL  try there next
` + flags.PolicyHelp + ownRetryHelp + exitHelp

const curlHelp = `Usage: rebound curl [curl's flags] URL
A drop-in for curl that adds retries, timeouts and the rule for writes.
  rebound curl -fsSL -o app.tgz https://example.com/app.tgz
  rebound curl -s -w '%{http_code}' -d @order.json https://example.com/orders
Without -f any status succeeds, as in curl, and the exit codes are curl's.
A POST or PATCH that may have been applied is not sent again. Stderr says so,
even under -s. A file appears only once it is whole.
--help all lists the flags. Any other, a second URL or a glob is refused.
` + flags.PolicyHelp + ownRetryHelp

const ownRetryHelp = `  --stall-timeout T       resume a download after this much silence (60s)
  --retry-status 408,500  retry these too, beside 429, 502, 503 and 504
  --idempotent            a POST or PATCH is safe to send twice
By default a try has 30s to get an answer, and the budget is 2m or more.
`

const exitHelp = `Exit: 0 success, 1 permanent failure, 2 usage, 3 a write may have been applied,
75 still failing when the retries ran out, 128+n signal. Version: -V, --version
`

const fullHelp = `Usage: rebound [flags] URL        fails on an error status or a redirect
       rebound curl [flags] URL   has curl's defaults and exit codes
Send an HTTP request, and retry when that is safe.
A curl flag that is not listed here is refused.

The request:
      --url URL               the URL, given as a flag
  -X, --request METHOD        use this method
  -H, --header 'Name: value'  add a header; @FILE reads one from each line
                              'Name:' leaves one out, and 'Name;' sends it empty
  -u, --user USER:PASSWORD    log in with a password
      --oauth2-bearer TOKEN   log in with a token
  -A, --user-agent NAME       send this User-Agent
  -e, --referer URL           send this Referer; ';auto' sets it on a redirect
  -b, --cookie NAME=VALUE     send a cookie
  -r, --range FIRST-LAST      ask for only these bytes
      --compressed            ask for gzip or deflate, and unpack it
  -L, --location              follow redirects
      --max-redirs N          follow at most so many (50); -1 is 10,000
  -g, --globoff               let rebound curl take {} and [] as plain text

Its body (@FILE reads a file, and @- reads stdin):
  -d, --data DATA             POST it; a file loses its line breaks
      --data-binary DATA      POST it; a file is sent as it is
      --data-raw DATA         POST it, even if it begins with @
      --data-urlencode DATA   POST NAME=TEXT or NAME@FILE, encoded for a URL
      --json DATA             POST it as JSON
  -G, --get                   put the data in the URL's query instead
  -F, --form NAME=VALUE       POST a multipart form; VALUE may be @FILE or <FILE
                              and end in ;type=TYPE or ;filename=NAME
      --form-string NAME=TEXT add a field to the form, exactly as it is
  -T, --upload-file FILE      PUT a file; - is stdin

Saving (a file appears only once it is whole):
  -o, --output FILE           save the answer
  -O, --remote-name           save it under the name at the end of the URL
  -J, --remote-header-name    with -O, use the name that the server offers
      --output-dir DIR        save it in this directory
      --create-dirs           create the directories that are missing
  -C, --continue-at -         keep an unfinished download, and go on from it
      --sha256 HEX            save the file only if it has this sum
      --mirror URL            if the URL fails, get the same file from here

Seeing (with -w, -i or -I, an error status or a redirect is not a failure):
  -w, --write-out FORMAT      print facts at the end, such as '%{http_code}'
  -i, --include               print the headers before the body
      --show-headers          the same as -i
  -I, --head                  ask for the headers only
  -D, --dump-header FILE      save the headers; - is stdout
  -v, --verbose               show each attempt's headers on stderr
  -f, --fail                  fail on a status from 400 up, even with -w or -i
      --fail-with-body        the same, but still print or save the body
      --no-fail               accept any status
  -s, --silent                print no progress, retries or errors
  -S, --show-error            with -s, still print the final error
      --no-progress-meter     print no progress bar

Variables of -w, each as %{name}; %header{name} is any one header:
  http_code response_code http_version exitcode errormsg filename_effective
  content_type num_headers header_json method scheme referer url urlnum
  url_effective redirect_url num_redirects num_retries num_connects local_ip
  local_port remote_ip remote_port size_download size_upload size_header
  size_request speed_download speed_upload time_namelookup time_connect
  time_appconnect time_pretransfer time_starttransfer time_redirect time_total
  json (all of them), stdout, stderr, onerror (these steer the rest)

The connection:
      --cacert FILE           trust only these certificates
  -k, --insecure              do not check the server's certificate
  -E, --cert FILE             present this client certificate
      --key FILE              its key, if that is in another file
      --tlsv1.2, --tlsv1.3    use this version of TLS or a later one
      --proto =https          allow only these protocols, in redirects too
      --proto-redir =https    allow only these in redirects
      --http1.1               do not use HTTP/2
  -x, --proxy URL             go through this HTTP, HTTPS or SOCKS5 proxy
      --noproxy HOST,...      reach these directly, in place of NO_PROXY
      --resolve HOST:PORT:IP  connect to this address for that host
      --unix-socket PATH      connect to this socket
  -4, --ipv4, -6, --ipv6      use only this version of IP
      --connect-timeout T     limit the time to connect, in each try
  -m, --max-time T            limit the whole run; with --retry, each try

` + flags.PolicyHelp + ownRetryHelp + `
Retries, in curl's words:
      --retry N               make N+1 tries, and retry 408 and 500 too
      --retry-delay T         wait this long before each retry
      --retry-max-time T      do not retry a failure after this time
      --retry-all-errors      retry every status from 500 up

Accepted, and changing nothing:
      --retry-connrefused     a refused connection is always retried
  -N, --no-buffer             bytes are always printed as they come
  -#, --progress-bar          progress is always shown as a bar
  -q, --disable               .curlrc is never read
  -1, --tlsv1                 TLS is always 1.2 or later
  -l, --list-only             it means nothing in HTTP

` + exitHelp + `rebound curl exits with curl's codes instead.
`
