// Package render runs builds in child processes, within limits of CPU time and memory.
//
// A template can loop for ever or fill the memory, and some libraries keep global
// state or exit the process on an error. Only a child can be stopped safely.
package render

import (
	"encoding/json"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// Task is one kind of build. Its input and output cross to the child as JSON.
type Task[In, Out any] struct {
	// Name is unique among the tasks that Serve is given.
	Name string
	// Do runs in the child, which can neither download nor start a program.
	Do func(In) Out
	// Texts, if set, lets an output serve every equal input. It returns all that the output holds of users' files,
	// and false for one that must not be kept. Such a task reads files only through a Source that its input embeds.
	Texts func(Out) (texts [][]byte, keep bool)
	// IsPortable is set if an output does not tell where the folder of its Source lies.
	IsPortable bool
}

// Source is what a task may read, and the folder that it starts from. It is zero for a task that reads nothing.
type Source struct {
	Files  *confine.Files
	Folder string
}

func (s *Source) source() *Source { return s }

// sourceOf takes a pointer to an input.
func sourceOf(input any) *Source {
	if reads, ok := input.(interface{ source() *Source }); ok {
		return reads.source()
	}
	return &Source{}
}

// Run does the task in one of the pool's children, unless the pool knows its output. It is safe for concurrent use.
// If the child hits a limit or crashes, the finding says so at the given place, and the run cannot pass.
func (t Task[In, Out]) Run(pool *Pool, input In, place finding.Place) (Out, *finding.Finding) {
	output, err := t.runOrRecall(pool, input)
	if err != nil {
		var nothing Out
		return nothing, finding.NotChecked.At(place, err.Error())
	}
	return output, nil
}

// reply is what a child sends back.
type reply[Out any] struct {
	Output Out
	// Questions holds all that the task asked of its Source, and Answers is the digest of what it learnt.
	Questions []confine.Question
	Answers   []byte
}

func (t Task[In, Out]) run(pool *Pool, input In) (output Out, replied reply[json.RawMessage], err error) {
	if err = pool.run(t.Name, input, &replied); err == nil {
		err = json.Unmarshal(replied.Output, &output)
	}
	return output, replied, err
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
	source := sourceOf(&input)
	if source.Files == nil {
		return reply[Out]{Output: t.Do(input)}, nil
	}
	var asked *confine.Questions
	source.Files, asked = source.Files.Recording()
	replied := reply[Out]{Output: t.Do(input)}
	replied.Questions = asked.From(source.Folder)
	replied.Answers = source.answers(replied.Questions)
	return replied, nil
}

func (s *Source) answers(questions []confine.Question) []byte {
	if s.Files == nil {
		return nil
	}
	answers := s.Files.Answers(s.Folder, questions)
	return answers[:]
}
