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

func TestManualShowsOrLinksEveryRecipe(t *testing.T) {
	page, unshown := readText(t, "../../docs/recipes.md"), snippets(t)
	for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
		code := strings.TrimSpace(block[1])
		if _, ok := unshown[code]; !ok {
			t.Errorf("the manual has a snippet that is no file of this package:\n%s", code)
		}
		delete(unshown, code)
	}
	for _, name := range unshown {
		if !strings.Contains(page, "(../integration/recipes/"+name+")") {
			t.Errorf("the manual neither shows %s as it is, nor links to it", name)
		}
	}
}
