package fetch

import "github.com/rebound/rebound/cmd/rebound/internal/flags"

// help fits a screen of 80 by 24.
const help = `Usage: rebound [flags] URL      also: rebound exec --help, rebound plan --help
Send an HTTP request as curl -f would, and retry when that is safe.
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

const ownRetryHelp = `  --stall-timeout T       resume a download after this much silence (60s)
  --retry-status 408,500  retry these too, beside 429, 502, 503 and 504
  --idempotent            a POST or PATCH is safe to send twice
By default a try has 30s to get an answer, and the budget is 2m or more.
`

const exitHelp = `Exit: 0 success, 1 permanent failure, 2 usage, 3 a write may have been applied,
75 still failing when the retries ran out, 128+n signal. Version: --version
`

const fullHelp = `Usage: rebound [flags] URL
Send an HTTP request as curl -f would, and retry when that is safe.
A curl flag that is not listed here is refused.

The request:
      --url URL               the URL, given as a flag
  -X, --request METHOD        use this method
  -H, --header 'Name: value'  add a header; @FILE reads one from each line
  -u, --user USER:PASSWORD    log in with a password
      --oauth2-bearer TOKEN   log in with a token
  -A, --user-agent NAME       send this User-Agent
  -e, --referer URL           send this Referer
  -b, --cookie NAME=VALUE     send a cookie
  -r, --range FIRST-LAST      ask for only these bytes
      --compressed            ask for gzip or deflate, and unpack it
  -L, --location              follow redirects
  -g, --globoff               always on: {} and [] in a URL are plain text

Its body (@FILE reads a file, and @- reads stdin):
  -d, --data DATA             POST it; a file loses its line breaks
      --data-binary DATA      POST it; a file is sent as it is
      --data-raw DATA         POST it, even if it begins with @
      --data-urlencode DATA   POST NAME=TEXT or NAME@FILE, encoded for a URL
      --json DATA             POST it as JSON
  -G, --get                   put the data in the URL's query instead
  -F, --form NAME=VALUE       POST a multipart form; VALUE may be @FILE or <FILE
  -T, --upload-file FILE      PUT a file; - is stdin

Saving (a file appears only once it is whole):
  -o, --output FILE           save the answer
  -O, --remote-name           save it under the name at the end of the URL
  -J, --remote-header-name    with -O, use the name that the server offers
      --output-dir DIR        save it in this directory
      --create-dirs           create the directories that are missing
  -C, --continue-at -         accepted, but the download starts anew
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
  -N, --no-buffer             always on: bytes are printed as they come

The connection:
      --cacert FILE           trust only these certificates
  -k, --insecure              do not check the server's certificate
  -E, --cert FILE             present this client certificate
      --key FILE              its key, if that is in another file
      --tlsv1.2, --tlsv1.3    use this version of TLS or a later one
      --proto =https          allow only these protocols, in redirects too
      --http1.1               do not use HTTP/2
  -x, --proxy URL             go through this HTTP, HTTPS or SOCKS5 proxy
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
      --retry-connrefused     always on: a refused connection is retried

` + exitHelp
