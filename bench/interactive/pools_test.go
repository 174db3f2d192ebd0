package interactive

import (
	"sync"
	_ "unsafe" // for go:linkname
)

//go:linkname hedgedTasks github.com/cristalhq/hedgedhttp.taskQueue
var hedgedTasks chan func()

//go:linkname hedgedTimers github.com/cristalhq/hedgedhttp.timerPool
var hedgedTimers sync.Pool

// renewHedgedPools makes hedgedhttp's two global pools anew, in the caller's
// synctest bubble. Fake time stands still while a goroutine waits on a channel
// from outside its bubble, and a timer cannot pass from one bubble to the next.
// So tests that use hedgedhttp must not run in parallel.
func renewHedgedPools() {
	hedgedTasks, hedgedTimers = make(chan func()), sync.Pool{New: hedgedTimers.New}
}
