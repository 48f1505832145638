package render

import (
	"syscall"
	"time"
)

// cpuTime returns what this process has used so far.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	self, _ := syscall.GetCurrentProcess()                               // a constant
	_ = syscall.GetProcessTimes(self, &created, &exited, &kernel, &user) // a process may always ask about itself
	return elapsed(kernel) + elapsed(user)
}

func elapsed(ticks syscall.Filetime) time.Duration {
	return (time.Duration(ticks.HighDateTime)<<32 + time.Duration(ticks.LowDateTime)) * 100 * time.Nanosecond
}
