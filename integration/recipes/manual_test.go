package recipes

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?ms)^[ \t]*```go[^\n]*\n(.*?)^[ \t]*```")

// snippets returns the name of each file in this package, by its text below the imports.
func snippets(t *testing.T) map[string]string {
	names, err := filepath.Glob("*.go")
	must(t, err)
	files := map[string]string{}
	for _, name := range names {
		if name == "doc.go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		source := readText(t, name)
		head, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		must(t, err)
		files[strings.TrimSpace(source[head.End()-head.FileStart:])] = name
	}
	return files
}

func readText(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestManualShowsExactlyThisCode(t *testing.T) {
	unshown := snippets(t)
	for _, page := range []string{"../../docs/recipes.md", "../../docs/sdks.md", "../../docs/moving.md", "../../docs/operating.md", "../../docs/proxies.md"} {
		for _, block := range goBlock.FindAllStringSubmatch(readText(t, page), -1) {
			code := strings.TrimSpace(block[1])
			if _, ok := unshown[code]; !ok {
				t.Errorf("%s has a snippet that is no file of this package:\n%s", page, code)
			}
			delete(unshown, code)
		}
	}
	for _, name := range unshown {
		t.Errorf("the manual does not show %s as it is", name)
	}
}
