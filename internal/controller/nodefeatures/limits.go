package nodefeatures

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures/boundedtemplate"
)

// Each template is bounded by itself. These bound what many of them can do together.
const (
	// maxNodeOutput is several times what a Node can store.
	maxNodeOutput    = 4 << 20
	maxClusterOutput = 256 << 20
	// nodeTimeLimit is far above what any honest rules take on a busy machine.
	nodeTimeLimit = time.Minute
)

var (
	errNodeOutput    = &boundedtemplate.LimitError{Limit: fmt.Sprintf("%d MiB of labels for one node", maxNodeOutput>>20)}
	errClusterOutput = &boundedtemplate.LimitError{Limit: fmt.Sprintf("%d MiB of labels for all nodes", maxClusterOutput>>20)}
	errTime          = &boundedtemplate.LimitError{Limit: fmt.Sprintf("%s for one node", nodeTimeLimit)}
)

// Stuck is the error for a rule that runs into a limit.
type Stuck struct {
	Rule  *Rule
	limit *boundedtemplate.LimitError
}

func (s *Stuck) Error() string {
	return fmt.Sprintf("%s does not finish within the limit of %s", s.Rule, s.limit.Limit)
}

// weight is about the memory that some labels take in an Outcome.
func weight(labels map[string]string) int {
	const perEntry = 200
	total := 0
	for key, value := range labels {
		total += len(key) + len(value) + perEntry
	}
	return total
}

// charge returns the limit that a rule's verdict exceeds, or nil.
func (run *nodeRun) charge(rule *Rule, output *verdict) *boundedtemplate.LimitError {
	if output.limit != nil || !rule.hasTemplate() {
		return output.limit
	}
	made := weight(output.Labels) + weight(output.Vars)
	run.output += made
	switch {
	case run.output > maxNodeOutput:
		return errNodeOutput
	case run.totalOutput.Add(int64(made)) > maxClusterOutput:
		return errClusterOutput
	}
	return nil
}

// applyRules gives up at the time limit, and leaves the present rule to end by itself.
func (run *nodeRun) applyRules() error {
	var (
		current atomic.Pointer[Rule]
		late    atomic.Bool
		err     error
	)
	ended := make(chan any, 1)
	go func() {
		defer func() { ended <- recover() }()
		for _, rule := range run.rules {
			current.Store(rule)
			if err = run.apply(rule); err != nil || late.Load() {
				return
			}
		}
	}()
	select {
	case failure := <-ended:
		if failure != nil {
			panic(failure)
		}
		return err
	case <-time.After(nodeTimeLimit):
		late.Store(true)
		return &Stuck{current.Load(), errTime}
	}
}
