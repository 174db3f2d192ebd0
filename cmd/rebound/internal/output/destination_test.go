package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFreshSparesAFileThatAppearsMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	d, err := Fresh(path)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Abandon()
	if err := errors.Join(d.Begin(), d.Receive(t.Context(), strings.NewReader("theirs")), os.WriteFile(path, []byte("mine"), 0o644)); err != nil {
		t.Fatal(err)
	}
	err = d.Commit()
	if got, _ := os.ReadFile(path); !errors.Is(err, fs.ErrExist) || string(got) != "mine" {
		t.Errorf("Commit returned %v, and left %q", err, got)
	}
}
