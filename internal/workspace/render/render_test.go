package render

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kubeverdict/kubeverdict/internal/finding"
)

const testCPULimit = 300 * time.Millisecond

var act = Task[string, string]{Name: "act", Do: func(how string) string {
	switch how {
	case "spin":
		for count := 0; ; {
			count++
		}
	case "wait":
		time.Sleep(2 * testCPULimit)
	case "hoard":
		hoard := make([]byte, maxMemoryBytes+1)
		time.Sleep(time.Minute)
		return string(hoard[:1])
	case "panic":
		panic("a library's bug")
	case "exit":
		os.Exit(0)
	case "print":
		fmt.Println("a library's chatter")
	case "download":
		response, err := http.Get("http://127.0.0.1:0")
		if err == nil {
			response.Body.Close()
		}
		return fmt.Sprint(errors.Is(err, ErrOffline))
	case "start a program":
		_, err := exec.LookPath("sh")
		return fmt.Sprint(errors.Is(err, exec.ErrNotFound))
	}
	return "done"
}}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == WorkerCommand {
		fmt.Fprintln(os.Stderr, Serve(os.Stdin, os.Stdout, act))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// The cases share one pool, so each also shows that the one before it left the pool in order.
func TestRun(t *testing.T) {
	pool := &Pool{CPULimit: testCPULimit}
	defer pool.Close()
	place := finding.Place{File: "Chart.yaml"}
	for _, test := range []struct{ how, output, fault string }{
		{how: "spin", fault: "more than 300ms of CPU time"},
		{how: "wait", output: "done"},
		{how: "hoard", fault: "more than 768 MiB of memory"},
		{how: "panic", fault: "crashed"},
		{how: "exit", fault: "crashed"},
		{how: "print", output: "done"},
		{how: "download", output: "true"},
		{how: "start a program", output: "true"},
	} {
		t.Run(test.how, func(t *testing.T) {
			output, fault := act.Run(pool, test.how, place)
			if output != test.output || (fault != nil) != (test.fault != "") {
				t.Fatalf("got %q and %v, want %q and %q", output, fault, test.output, test.fault)
			}
			if fault != nil && (!strings.Contains(fault.Message, test.fault) || !fault.Doubt.Incomplete || fault.Place != place) {
				t.Errorf("got %+v, want an incomplete check at %v that says %q", fault, place, test.fault)
			}
		})
	}
}
