package fetch

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// saving are the flags that say where the answer goes.
type saving struct {
	output     string
	remoteName bool // -O
	headerName bool // -J
	dir        string
	createDirs bool
	continues  bool   // -C -
	sum        []byte // nil if not given
}

func (s *saving) define(f *flags.Set) {
	f.FuncP("output", "o", "", flags.OnePath(&s.output))
	f.BoolVarP(&s.remoteName, "remote-name", "O", false, "")
	f.BoolVarP(&s.headerName, "remote-header-name", "J", false, "")
	f.StringVar(&s.dir, "output-dir", "", "")
	f.BoolVar(&s.createDirs, "create-dirs", false, "")
	f.FuncP("continue-at", "C", "", func(text string) error {
		if s.continues = true; text != "-" {
			return errors.New("only -C - is supported; for a part of a file, use -r")
		}
		return nil
	})
	f.Func("sha256", "", func(text string) (err error) {
		if s.sum, err = hex.DecodeString(strings.TrimSpace(text)); err != nil || len(s.sum) != sha256.Size {
			return fmt.Errorf("%q is not 64 hexadecimal digits", text)
		}
		return nil
	})
}

func (s *saving) check() error {
	if s.remoteName && s.output != "" {
		return exit.Usagef("-O cannot be combined with -o")
	}
	return nil
}

func (s *saving) outputFlag() string {
	if s.remoteName {
		return "-O"
	}
	return "-o"
}

// namedByServer reports that the file's name is not known before the answer.
func (s *saving) namedByServer() bool { return s.remoteName && s.headerName }

// inDir puts a name under --output-dir. Like curl it does so for any path.
func (s *saving) inDir(name string) string {
	switch {
	case s.dir != "":
		return s.dir + "/" + name
	case name == "-":
		return "./-"
	}
	return name
}

// firstDestination opens the output before anything is sent. With -J that is
// a trial, to see that the directory can be written to.
func (f *fetch) firstDestination() (*output.Destination, error) {
	path := f.output
	switch name := urls.FileName(f.typedURL); {
	case f.namedByServer():
		if path = f.inDir(rand.Text()); f.curl {
			f.filename = f.inDir(name) // until the server offers another
		}
	case f.remoteName && !isFileName(name):
		return nil, exit.CurlWrite.Mark(exit.Usagef("-O: the URL does not end in a file name; give one with -o"))
	case f.remoteName:
		path = f.inDir(name)
	case path != "" && path != "-":
		path = f.inDir(path)
	}
	if !f.namedByServer() && path != "-" {
		f.filename = path
	}
	dst, err := f.find(f.outputFlag(), path)
	if err == nil && f.sum != nil && dst.Live() {
		return nil, exit.Usagef("--sha256 needs -O, or -o with a file: what is printed cannot be taken back")
	}
	return dst, err
}

func (s *saving) find(flag, path string) (*output.Destination, error) {
	if dir, _ := filepath.Split(path); s.createDirs && dir != "" {
		if err := os.MkdirAll(dir, 0o750); err != nil { // curl's mode
			return nil, exit.CurlWrite.Mark(exit.Usagef("--create-dirs: %v", err))
		}
	}
	dst, err := output.Find(path)
	if err != nil {
		return nil, exit.CurlWrite.Mark(exit.Usagef("%s: %v", flag, err))
	}
	return dst, nil
}

// offeredName reads a Content-Disposition as curl does. Package mime refuses
// the names that servers leave unquoted, and prefers filename*, which curl ignores.
var offeredName = regexp.MustCompile(`(?i)(?:^|;)\s*filename\s*=\s*(?:"([^"]*)"|'([^']*)'|([^;]*))`)

// serverName returns the end of the file name that resp offers, or "".
func serverName(resp *http.Response) string {
	m := offeredName.FindStringSubmatch(resp.Header.Get("Content-Disposition"))
	if m == nil {
		return ""
	}
	name := strings.TrimSpace(m[1] + m[2] + m[3])
	return name[strings.LastIndexAny(name, `/\`)+1:]
}

// isFileName reports whether a name without slashes makes a plain file in its directory.
func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.ContainsFunc(name, unicode.IsControl)
}

// namedDestination opens the output of -J, given the name that the server offered.
func (o *options) namedDestination(offered string) (dst *output.Destination, path string, err error) {
	switch name := cmp.Or(offered, urls.FileName(o.typedURL)); {
	case isFileName(name) && offered == "" && o.curl: // the user's own name, as under -O
		path = o.inDir(name)
		dst, err = output.Find(path)
	case isFileName(name):
		path = o.inDir(name)
		dst, err = output.Fresh(path)
	case offered != "":
		err = fmt.Errorf("the server's file name %.200q cannot be used; give one with -o", offered)
	default:
		err = errors.New("neither the server nor the URL gives a file name; give one with -o")
	}
	if err != nil {
		return nil, "", exit.CurlWrite.Mark(fmt.Errorf("-J: %w", err))
	}
	return dst, path, nil
}
