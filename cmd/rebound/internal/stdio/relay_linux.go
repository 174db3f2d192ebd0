package stdio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// relayFor returns a relay that takes from a pipe only what the command reads,
// so that a command in a `while read` loop does not eat the loop's input.
func (in *Input) relayFor(w *os.File) relay {
	conn, err := w.SyscallConn()
	if err != nil || in.mode&fs.ModeNamedPipe == 0 {
		return in.copyNext
	}
	var pipe int // w.Fd would make w's Writes uninterruptible
	_ = conn.Control(func(fd uintptr) { pipe = int(fd) })
	// With room for one page, the pipe turns writable just when it turns empty.
	_, _ = unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, os.Getpagesize())
	return func(ctx context.Context, _ *os.File) error { return in.lendNext(ctx, pipe) }
}

// lendNext shows the command a piece of the input, and then consumes as much
// of it as the command did.
func (in *Input) lendNext(ctx context.Context, pipe int) error {
	if drain(ctx, pipe) > 0 || !await(ctx, unix.Stdin, unix.POLLIN) {
		return errUnwanted
	}
	lent, err := unix.Tee(unix.Stdin, pipe, os.Getpagesize(), unix.SPLICE_F_NONBLOCK)
	switch {
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
		return nil
	case errors.Is(err, unix.EPIPE):
		return errUnwanted
	case err != nil:
		return os.NewSyscallError("tee", err)
	case lent == 0:
		return io.EOF
	}
	_, err = io.CopyN(in.keep, os.Stdin, int64(int(lent)-drain(ctx, pipe)))
	return err
}

// drain waits until the pipe is empty or ctx ends, and returns what is unread.
func drain(ctx context.Context, pipe int) int {
	for {
		await(ctx, pipe, unix.POLLOUT)
		over := ctx.Err() != nil // asked first: only then is the count final
		unread, _ := unix.IoctlGetUint32(pipe, unix.TIOCINQ)
		if unread == 0 || over {
			return int(unread)
		}
		time.Sleep(time.Millisecond)
	}
}

// await reports whether fd became ready, or broke, before ctx ended.
func await(ctx context.Context, fd int, event int16) bool {
	const milliseconds = 25
	for ctx.Err() == nil {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, milliseconds); n > 0 {
			return true
		}
	}
	return false
}

// interrupt ends a blocked Write to w, and leaves w open for lendNext to count.
func interrupt(w *os.File) { _ = w.SetWriteDeadline(time.Now()) }
