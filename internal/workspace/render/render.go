// Package render runs builds in child processes, within limits of CPU time and memory.
//
// A template can loop for ever or fill the memory, and some libraries keep global
// state or exit the process on an error. Only a child can be stopped safely.
package render

import (
	"encoding/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// Task is one kind of build. Its input and output cross to the child as JSON.
type Task[In, Out any] struct {
	// Name is unique among the tasks that Serve is given.
	Name string
	// Do runs in the child, which can neither download nor start a program.
	Do func(In) Out
}

// Run does the task in one of the pool's children, and is safe for concurrent use.
// If the child hits a limit or crashes, the finding says so at the given place, and the run cannot pass.
func (t Task[In, Out]) Run(pool *Pool, input In, place finding.Place) (Out, *finding.Finding) {
	var output Out
	if err := pool.run(t.Name, input, &output); err != nil {
		var nothing Out
		return nothing, finding.NotChecked.At(place, err.Error())
	}
	return output, nil
}

// Handler is a Task of any types.
type Handler interface {
	name() string
	handle(input json.RawMessage) (output any, err error)
}

func (t Task[In, Out]) name() string {
	return t.Name
}

func (t Task[In, Out]) handle(encoded json.RawMessage) (any, error) {
	var input In
	if err := json.Unmarshal(encoded, &input); err != nil {
		return nil, err
	}
	return t.Do(input), nil
}
