//go:build unix

package main

import (
	"os"
	"syscall"
	"testing"
)

// Under xargs -P, the lines of several runs would mix otherwise.
func TestWriteOutIsOneWrite(t *testing.T) {
	t.Parallel()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM, 0) // keeps writes apart
	must(t, err)
	reader, writer := os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer")
	defer reader.Close()
	defer writer.Close()
	p := get(t, "-w", `%{http_code} %{method}\n%{onerror}failed`, serve(t, answer(204, "")).URL)
	p.Stdout = writer
	p.exits(0)
	_, err = writer.WriteString("the end") // so that the read cannot block
	must(t, err)
	first := make([]byte, 100)
	n, err := reader.Read(first)
	must(t, err)
	equal(t, "the first write", string(first[:n]), "204 GET\n")
}
