package budget

import (
	"context"
	"fmt"
	"time"
)

// A Limit is one of a policy's limits on time. A pointer to it is the error for
// running out: a timeout that matches context.DeadlineExceeded.
type Limit struct {
	Field    string
	Duration time.Duration // span.Forever if there is none
	Elastic  bool          // it is a default, and so makes room for uploads and the Limiter
}

func (l *Limit) Error() string { return fmt.Sprintf("%s of %v exceeded", l.Field, l.Duration) }

func (*Limit) Timeout() bool        { return true }
func (*Limit) Temporary() bool      { return true }
func (*Limit) Is(target error) bool { return target == context.DeadlineExceeded }
