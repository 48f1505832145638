package render

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/cache"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
)

// Results holds the outputs of tasks, so that none is done twice: for two clusters, two revisions, or two runs.
//
// What a task will read is not known before it runs. So the key of its input leads to the questions that it asked of the disk,
// and that key with today's answers to them leads to its output.
type Results struct {
	// Cache holds those of earlier runs. It may be nil.
	Cache *cache.Cache

	// running holds a lock for each input and folder, so that the second of two equal tasks waits for the first.
	running sync.Map

	mu        sync.Mutex
	questions map[cache.Key][][]confine.Question
	outputs   map[cache.Key]*result
	bytes     int
}

// maxKeptBytes bounds the memory that outputs take. Any further ones are not kept.
const maxKeptBytes = 128 << 20

type result struct {
	input     cache.Key
	questions []confine.Question
	output    []byte
	// texts is nil for one that came from the Cache.
	texts func() [][]byte
	// isVeiled is set if the reading behind the veil has asked for it.
	isVeiled bool
}

func (t Task[In, Out]) runOrRecall(pool *Pool, input In) (output Out, err error) {
	if t.Texts == nil || pool.Results == nil {
		output, _, err = t.run(pool, input)
		return output, err
	}
	r, source, key := pool.Results, *sourceOf(&input), t.keyOf(pool, input)
	lock, _ := r.running.LoadOrStore([2]any{key, source.Folder}, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	for _, questions := range r.askedBefore(key) {
		if known := r.recall(cache.KeyOf(key[:], source.answers(questions)), pool.isVeiled); known != nil && json.Unmarshal(known, &output) == nil {
			return output, nil
		}
	}
	output, replied, err := t.run(pool, input)
	if _, keep := t.Texts(output); keep && err == nil {
		r.remember(cache.KeyOf(key[:], replied.Answers), &result{
			input: key, questions: replied.Questions, output: replied.Output, isVeiled: pool.isVeiled,
			texts: func() [][]byte {
				var unchanged Out
				_ = json.Unmarshal(replied.Output, &unchanged) // It was decoded before.
				texts, _ := t.Texts(unchanged)
				return texts
			},
		})
	}
	return output, err
}

// keyOf includes the limit, or a build that is past it would pass once a run with a higher one had kept it.
func (t Task[In, Out]) keyOf(pool *Pool, input In) cache.Key {
	source := sourceOf(&input)
	if source.Files = nil; t.IsPortable {
		source.Folder = ""
	}
	encoded, _ := json.Marshal(job[In]{Task: t.Name, CPULimit: pool.CPULimit, Input: input}) // The child will get it as JSON too.
	return cache.KeyOf(encoded)
}

// askedBefore returns the questions of each earlier task with an input.
func (r *Results) askedBefore(input cache.Key) [][]confine.Question {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.questions == nil {
		r.questions, r.outputs = map[cache.Key][][]confine.Question{}, map[cache.Key]*result{}
	}
	asked, known := r.questions[input]
	if !known {
		for _, content := range r.Cache.Get(input) {
			var questions []confine.Question
			if json.Unmarshal(content, &questions) == nil {
				asked = append(asked, questions)
			}
		}
		r.questions[input] = asked
	}
	return asked
}

func (r *Results) recall(key cache.Key, isVeiled bool) []byte {
	r.mu.Lock()
	known := r.outputs[key]
	if known != nil {
		known.isVeiled = known.isVeiled || isVeiled
	}
	r.mu.Unlock()
	if known != nil {
		return known.output
	}
	stored := r.Cache.Get(key)
	if stored == nil {
		return nil
	}
	r.remember(key, &result{output: stored[0]})
	return stored[0]
}

func (r *Results) remember(key cache.Key, done *result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes+len(done.output) > maxKeptBytes {
		return
	}
	r.outputs[key], r.bytes = done, r.bytes+len(done.output)
	isSame := func(other []confine.Question) bool { return slices.Equal(other, done.questions) }
	if done.texts != nil && !slices.ContainsFunc(r.questions[done.input], isSame) {
		r.questions[done.input] = append(r.questions[done.input], done.questions)
	}
}

// Store puts in the Cache each new output that passes a test. It comes last, since only a whole run knows what is a Secret's value.
func (r *Results) Store(mayStore func(texts [][]byte, isVeiled bool) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Cache == nil {
		return
	}
	keys := slices.Collect(maps.Keys(r.outputs))
	parallel.Each(len(keys), func(i int) {
		if done := r.outputs[keys[i]]; done.texts != nil && mayStore(done.texts(), done.isVeiled) {
			questions, _ := json.Marshal(done.questions) // They hold only text.
			r.Cache.Put(keys[i], done.output)
			r.Cache.Put(done.input, questions)
		}
	})
}
