package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func offering(name string) http.HandlerFunc {
	return answer(200, "theirs", "Content-Disposition", "attachment; filename="+name)
}

func TestTheLongestNameIsSaved(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("n", 255)
	get(t, "-o", name, serve(t, answer(200, "new")).URL).exits(0).holds(name, "new").leaves(name)
}

func TestAnExistingTargetIsReplacedAndNotContinued(t *testing.T) {
	t.Parallel()
	s := serve(t, ranged("whole file"))
	get(t, "-C", "-", "-O", s.URL+"/f").file("f", "stale").exits(0).holds("f", "whole file")
}

func TestAServersNameStaysInItsDirectory(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"../f", `"/tmp/f"`, `"..\f"`, "sub/f"} {
		get(t, "-OJ", "--create-dirs", "--output-dir", "d", serve(t, offering(name)).URL).exits(0).holds("d/f", "theirs").leaves("d")
	}
	get(t, "-OJ", serve(t, offering("-")).URL).exits(0).prints("").holds("-", "theirs")
	for _, name := range []string{"..", "a/.", "\"a\tb\"", "a\u009bb"} {
		get(t, "-OJ", serve(t, offering(name)).URL+"/f").exits(1).says("cannot be used").leaves()
	}
	get(t, "-OJ", serve(t, offering("dir/")).URL).exits(1).says("gives a file name").leaves()
}

func TestJOverwritesNothing(t *testing.T) {
	t.Parallel()
	for _, url := range []string{serve(t, offering("f")).URL, serve(t, answer(200, "theirs")).URL + "/f"} {
		get(t, "-OJ", url).file("f", "mine").exits(1).says("f already exists").holds("f", "mine").leaves("f")
	}
}

func TestOnlyAFileWithTheRightSumAppears(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	s := serve(t, partly(content, 40_000, drop), answer(200, content))
	get(t, "--sha256", strings.ToUpper(sum(content)), "-O", s.URL+"/f").exits(0).holds("f", content)

	s = serve(t, answer(200, "forged"))
	get(t, "--sha256", sum(content), "-o", "f", s.URL).file("f", "good").
		exits(1).says(sum(content), sum("forged")).holds("f", "good").leaves("f")
	s.got(t, 1)

	for _, flag := range []string{"--no-fail", "--fail-with-body", "-wx"} {
		get(t, flag, "--sha256", sum(content), "-o", "f", serve(t, answer(404, "page")).URL).exits(1).says("404").leaves()
	}
}

func TestASumAlsoChecksAFileThatIsKept(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(304, ""))
	get(t, "--sha256", sum("good"), "-o", "f", s.URL).file("f", "good").exits(0)
	get(t, "--sha256", sum("good"), "-o", "f", s.URL).file("f", "rotten").exits(1).says(sum("rotten"))
}
