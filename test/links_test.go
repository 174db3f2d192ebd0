package test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	markdownFence   = regexp.MustCompile("(?ms)^[ \t]*```.*?^[ \t]*```")
	markdownCode    = regexp.MustCompile("`[^`\n]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ +(.*\S)`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// markdownProse returns a page without its code blocks.
func markdownProse(files fs.FS, page string) (string, error) {
	text, err := fs.ReadFile(files, page)
	return markdownFence.ReplaceAllString(string(text), ""), err
}

// markdownAnchors returns the anchors that GitHub gives to the headings in prose.
func markdownAnchors(prose string) map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		anchor := name
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", name, n)
		}
		anchors[anchor] = true
	}
	return anchors
}

// linkResolves reports whether a link on page leads to a file and a heading. One
// to another site is taken on trust.
func linkResolves(files fs.FS, page, link string) bool {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	if u.Path != "" {
		page = path.Join(path.Dir(page), u.Path)
	}
	if u.Fragment == "" {
		_, err := fs.Stat(files, page)
		return err == nil
	}
	prose, err := markdownProse(files, page)
	return err == nil && markdownAnchors(prose)[u.Fragment]
}

// brokenLinks returns those of every Markdown file, as "page: link".
func brokenLinks(t *testing.T, files fs.FS) (broken []string) {
	err := fs.WalkDir(files, ".", func(page string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && page != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(page) != ".md":
			return nil
		}
		prose, err := markdownProse(files, page)
		for _, link := range markdownLink.FindAllStringSubmatch(markdownCode.ReplaceAllString(prose, ""), -1) {
			if !linkResolves(files, page, link[1]) {
				broken = append(broken, page+": "+link[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

func TestMarkdownLinksResolve(t *testing.T) {
	for _, link := range brokenLinks(t, os.DirFS("..")) {
		t.Errorf("broken link in %s", link)
	}
}

func TestBrokenMarkdownLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"README.md": {Data: []byte("[a](docs) [b](docs/a.md#its--w-flag) [c](docs/a.md#twice-1) [d](https://site.test/x) `f[T](x)`\n" +
			"![e](gone.svg) [`f`](docs/a.md#comment)\n")},
		"docs/a.md": {Data: []byte("# It's `-w` flag\r\n## Twice\n## Twice\n```sh\n# comment [g](code)\n```\n" +
			"[h](../README.md) [i](#twice) [j](#twice-2) [k](README.md)\n")},
	}
	equal(t, "broken links", strings.Join(brokenLinks(t, files), ", "),
		"README.md: gone.svg, README.md: docs/a.md#comment, docs/a.md: #twice-2, docs/a.md: README.md")
}
