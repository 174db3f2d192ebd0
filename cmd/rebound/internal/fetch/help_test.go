package fetch

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
)

func TestEveryFlagIsDescribed(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/command.md")
	if err != nil {
		t.Fatal(err)
	}
	for where, text := range map[string]string{"--help all": fullHelp, "the manual": string(manual)} {
		new(options).flagSet(new(console.Console)).VisitAll(func(f *pflag.Flag) {
			spelling := "--" + regexp.QuoteMeta(f.Name) + `[^-\w]`
			if f.Shorthand != "" {
				spelling = "-" + f.Shorthand + "`?, `?" + spelling
			}
			if f.Name != "help" && !regexp.MustCompile(spelling).MatchString(text) {
				t.Errorf("%s lacks --%s", where, f.Name)
			}
		})
	}
}
