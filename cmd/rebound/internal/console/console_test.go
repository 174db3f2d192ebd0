package console

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

func TestChangesAreToldUnlessSilenced(t *testing.T) {
	const told = "rebound: api.test at 192.0.2.1:443 is down\nrebound: api.test is up again after 2s\n"
	for silent, want := range map[bool]string{false: told, true: ""} {
		file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		if err != nil {
			t.Fatal(err)
		}
		stderr := os.Stderr
		os.Stderr = file
		c := &Console{Silent: silent}
		c.Changed(rebound.Change{Kind: rebound.ChangeDown, Host: "api.test", Addr: "192.0.2.1:443"})
		c.Changed(rebound.Change{Kind: rebound.ChangeUp, Host: "api.test", For: 2 * time.Second})
		os.Stderr = stderr
		_ = file.Close()
		if got, _ := os.ReadFile(file.Name()); string(got) != want {
			t.Errorf("silent %v: got %q, want %q", silent, got, want)
		}
	}
}
