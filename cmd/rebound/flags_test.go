package main

import (
	"strings"
	"testing"
)

func TestUsageErrorsNameTheCauseAndSendNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	for line, want := range map[string]string{
		"":                                 "no URL",
		"URL URL":                          "one URL",
		"--attempts 3 plan":                "plan has to come before",
		"ftp://127.0.0.1:1/secret":         `"ftp"`,
		"http://me:secret/x@127.0.0.1:1":   "bad URL",
		"http://127.0.0.1:99999":           "port",
		"http:///secret":                   "no host",
		"URL --attempts 0":                 "--attempts",
		"URL --attempts":                   "--attempts",
		"URL --delay -1":                   "--delay",
		"URL --delay none":                 "--delay",
		"URL --max-delay 1d":               "--max-delay",
		"URL --multiplier 0":               "--multiplier",
		"URL --multiplier NaN":             "--multiplier",
		"URL --schedule 1,,2":              "--schedule",
		"URL --schedule 1 --max-delay 1":   "--max-delay has no effect",
		"URL --jitter 0,0":                 "--jitter",
		"URL --jitter 2,1":                 "--jitter",
		"URL --jitter 1":                   "--jitter",
		"URL --attempt-timeout 0":          "--attempt-timeout",
		"URL --budget 1us":                 "--budget",
		"URL --stall-timeout x":            "--stall-timeout",
		"URL -m x":                         "-m",
		"URL --retry-status 400-410":       "--retry-status: 400 is never retried",
		"URL --retry-status 600":           "--retry-status",
		"URL --retry -1":                   "--retry",
		"URL --retry-delay 1 --schedule 1": "--retry-delay has no effect",
		"URL --proxy-user=me:secret":       "--proxy-user is not supported",
		"URL -fnume:secret":                " -n is not supported",
		"URL --url URL":                    "one URL",
		"URL -C 100":                       "only -C - is supported",
		"URL --max-redirs -2":              "--max-redirs",
		"URL --form-string secret":         "NAME=TEXT",
		"-s curl URL":                      "curl has to come before",
		"curl":                             "no URL",
		"curl URL URL":                     "one URL",
		"curl URL -n":                      "-n is not supported",
		"URL -b jar":                       "a cookie file is not supported",
		"URL -r a-b":                       "-r",
		"URL -A secret\x01":                "-A",
		"URL -w %{certs}":                  "-w: %{certs} is not supported",
		"URL -w %output{f}":                "-w: %output{f} is not supported",
		"URL -F secret":                    "-F",
		"URL -F a=secret;b":                "double quotes",
		"URL -F a=@f,f":                    "its own -F",
		"URL -F a=@f;headers=secret":       ";headers= is not supported",
		"URL -F a=b -d c":                  "-F cannot be combined",
		"URL -I -d x":                      "-I cannot be combined",
		"URL -G -d secret#":                "--data-urlencode",
		"URL -O":                           "-O: the URL does not end in a file name",
		"URL/a -O -o b":                    "-O cannot be combined",
		"URL -o a -D a":                    "-D names the file of the answer",
		"URL -o a --sha256 abc":            "64 hexadecimal digits",
		"URL --sha256 " + sum(""):          "--sha256 needs -O",
		"URL -d x --mirror URL":            "--mirror is only for a GET",
		"URL --mirror ftp://me:secret@a":   "--mirror",
		"URL -x socks4://me:secret@a":      `"socks4"`,
		"URL --resolve a:80":               "HOST:PORT:ADDRESS",
		"URL --proto =":                    "--proto",
		"URL --cert f:secret":              "FILE:PASSWORD is not supported",
		"URL --cert f":                     "PEM",
		"URL --key f":                      "--key needs --cert",
		"URL --stop-on 1":                  "--stop-on is not supported",
		"URL -u secret":                    "-u",
		"URL -X a/b":                       "-X",
		"URL -H secret":                    "-H",
		"URL -H A:secret\x01":              "-H: the value of A",
		"URL -H Host:":                     "-H: Host",
		"URL -H Content-Length:9 -d x":     "-H: Content-Length",
		"URL -H Transfer-Encoding:gzip":    "-H: the only",
		"URL -d @missing":                  "-d: open missing",
		"URL -T .":                         "-T: . is a directory",
		"URL -T f -d x":                    "-T cannot be combined",
		"URL -d x -o missing/f":            "-o: cannot create a file in missing",
		"URL -d x -o .":                    "-o",
		"URL -o a -o b":                    "only once",
		"URL --cacert f":                   "--cacert: f holds no PEM",
		"exec":                             "no command",
		"exec --stop-on 0 -- true":         "--stop-on",
		"exec --stop-on 9-2 -- true":       "--stop-on",
		"exec --stall-timeout 1 -- true":   "--stall-timeout is not supported",
		"plan URL":                         "only flags",
		"plan --attempts 1.5":              "--attempts",
		"plan --budget 999999999999999999": "--budget",
	} {
		command(t, strings.Fields(strings.ReplaceAll(line, "URL", s.URL))...).file("f", "").
			exits(2).prints("").says(want).neverSays("secret").leaves("f")
	}
	s.got(t, 0)
}

func TestHelpFitsAScreen(t *testing.T) {
	t.Parallel()
	const common = "--attempts --delay --max-delay --multiplier --schedule --jitter --attempt-timeout --budget "
	for line, own := range map[string]string{
		"--help":      "-X -H -d --data-binary --json -T -u -o -L -s -S --cacert -f -m --stall-timeout --retry-status --idempotent --sha256 --mirror",
		"curl --help": "drop-in",
		"exec --help": "--stop-on",
		"help plan":   "plan",
	} {
		help := command(t, strings.Fields(line)...).exits(0).stdout.String()
		contains(t, help, append(strings.Fields(common+own), "\n  rebound ")...)
		lines := strings.Split(help, "\n")
		for _, text := range lines {
			if len(text) > 80 || len(lines) > 24 {
				t.Fatalf("%s has %d lines, one of %d columns", line, len(lines), len(text))
			}
		}
	}
}

func TestAHeaderFileInUTF16IsCalledThat(t *testing.T) {
	t.Parallel()
	get(t, "-H", "@f", refused).file("f", "\xff\xfeA\x00:\x001\x00").exits(2).says("-H: f is in UTF-16", "save it as UTF-8")
}

func TestAHeaderFileMayHaveComments(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	get(t, "-H", "@f", s.URL).file("f", "\ufeff# for staging\r\n#Old: 1\r\n\t# a: b\r\nA: 1 # 2\r\n").exits(0)
	header := s.got(t, 1).Header
	equal(t, "A", header.Get("A"), "1 # 2")
	equal(t, "#Old", header.Get("#Old"), "")
}

func TestARefusedHeaderNamesItsFileAndLine(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"secret", "A: secret\x01", "Host:", "Content-Length: 9", "Transfer-Encoding: gzip", "Content-Type: a/b;;"} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			get(t, "-H", "@f", "-F", "a=b", refused).file("f", "B: 1"+end+end+bad+end).exits(2).says("-H: f, line 3: ").neverSays("secret")
		}
	}
	get(t, "-H", "@-", refused).input("secret").exits(2).says("-H: stdin, line 1: ")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	command(t, "--version").exits(0).prints("rebound (devel)\n")
	command(t, "curl", "-V").exits(0).prints("rebound (devel)\n")
}
