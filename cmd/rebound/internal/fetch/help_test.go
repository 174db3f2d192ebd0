package fetch

import (
	"regexp"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
)

func TestEveryFlagIsDescribed(t *testing.T) {
	new(options).flagSet(new(console.Console)).VisitAll(func(f *pflag.Flag) {
		spelling := "--" + regexp.QuoteMeta(f.Name) + `[^-\w]`
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		if f.Name != "help" && !regexp.MustCompile(spelling).MatchString(fullHelp) {
			t.Errorf("--help all lacks --%s", f.Name)
		}
	})
}
