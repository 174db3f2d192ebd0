package fault

import "syscall"

var systemErrnos = []error{syscall.Errno(121)} // ERROR_SEM_TIMEOUT: the peer stopped answering
