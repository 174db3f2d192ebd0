//go:build unix

package stdio

// The Go runtime opens /dev/null in the place of a closed standard output, and
// that looks just like the one that Python or Node hand to a child. Only code
// that runs before the runtime can tell the two apart.

/*
#include <fcntl.h>

static int closed;

__attribute__((constructor)) static void look(void) { closed = fcntl(1, F_GETFD) == -1; }

static int stdout_was_closed(void) { return closed; }
*/
import "C"

func init() { stdoutClosed = C.stdout_was_closed() != 0 }
