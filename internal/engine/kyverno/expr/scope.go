package expr

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jmespath "github.com/kyverno/go-jmespath"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
)

// Scope holds the variables of one evaluation. Its methods return new scopes, and only one goroutine may use them.
type Scope struct {
	interpreter *Interpreter
	stopped     func() error
	values      map[string]any
	deferred    []*deferred
	// Words collects the names and strings of every query that has run, in this scope or one that was made from it.
	Words review.Vocabulary
}

// Loader computes a variable in a scope that has those before it. It returns ErrAbsent to leave the variable undefined.
type Loader func(Scope) (any, error)

// ErrAbsent is a Loader's way to define nothing.
var ErrAbsent = errors.New("the variable is not defined")

// deferred is a variable that is computed when a query first names it. One that no query names can neither fail nor look anything up.
type deferred struct {
	name   string
	load   Loader
	loaded bool
	value  any
	err    error
}

// NewScope returns one whose queries fail once the context has ended. Nothing changes the values.
func (in *Interpreter) NewScope(ctx context.Context, values map[string]any) Scope {
	return Scope{interpreter: in, stopped: ctx.Err, values: values, Words: review.Vocabulary{}}
}

// With adds or replaces variables.
func (s Scope) With(values map[string]any) Scope {
	s.values = maps.Clone(s.values)
	maps.Copy(s.values, values)
	return s
}

// WithRequest replaces some fields of `request`.
func (s Scope) WithRequest(fields map[string]any) Scope {
	request := maps.Clone(s.request())
	maps.Copy(request, fields)
	return s.With(map[string]any{"request": request})
}

func (s Scope) request() map[string]any {
	request, _ := s.values["request"].(map[string]any)
	return request
}

// WithElement adds the variables of one round of a foreach that lies within some others.
func (s Scope) WithElement(element any, index, nesting int) Scope {
	level := strconv.Itoa(nesting)
	return s.With(map[string]any{"element": element, "element" + level: element, "elementIndex": int64(index), "elementIndex" + level: int64(index)})
}

// WithDeferred adds a variable that is computed on first use.
func (s Scope) WithDeferred(name string, load Loader) Scope {
	s.deferred = append(slices.Clip(s.deferred), &deferred{name: name, load: load})
	return s
}

// Afresh forgets what the deferred variables have come to, as Kyverno does on entering a foreach.
func (s Scope) Afresh() Scope {
	s.deferred = slices.Clone(s.deferred)
	for i, variable := range s.deferred {
		s.deferred[i] = &deferred{name: variable.name, load: variable.load}
	}
	return s
}

// mentions holds for each name the pattern by which Kyverno tells that a query may use it.
var mentions review.Memo[string, *regexp.Regexp]

func (d *deferred) isNamedBy(query string) bool {
	return strings.Contains(query, d.name) && mentions.Get(d.name, func(name string) *regexp.Regexp {
		return regexp.MustCompile(`(?:\A|[^.0-9A-Za-z])` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `\b`)
	}).MatchString(query)
}

// Query evaluates JMESPath against the variables.
func (s Scope) Query(query string) (any, error) {
	if s.stopped() != nil {
		return nil, review.Unavailable("it was given up")
	}
	visible := s
	for i, variable := range s.deferred {
		if !variable.isNamedBy(query) {
			continue
		}
		if !variable.loaded {
			earlier := s
			earlier.deferred = s.deferred[:i]
			variable.value, variable.err = variable.load(earlier)
			variable.loaded = true
		}
		switch {
		case variable.err == nil:
			visible = visible.With(map[string]any{variable.name: variable.value})
		case !errors.Is(variable.err, ErrAbsent):
			return nil, variable.err
		}
	}
	if query = strings.TrimSpace(query); query == "" {
		return nil, errors.New("invalid query (nil)")
	}
	return s.Search(query, visible.values)
}

// Search evaluates JMESPath against a value.
func (s Scope) Search(query string, value any) (any, error) {
	return s.interpreter.search(query, value, s.Words)
}

// List evaluates the list of a foreach. Any other value is a list of one.
func (s Scope) List(query string) ([]any, error) {
	value, err := s.Query(query)
	if err != nil {
		return nil, err
	}
	if items, isList := value.([]any); isList {
		return items, nil
	}
	return []any{value}, nil
}

// IsUnknownKey reports whether a query failed for a field that is not there.
func IsUnknownKey(err error) bool {
	_, unknown := errors.AsType[jmespath.NotFoundError](err)
	return unknown
}

// Substitute returns a copy of a document with its references and variables filled in.
func (s Scope) Substitute(document any) (any, error) {
	if s.request()["operation"] != "DELETE" {
		return Substitute(document, s.Query)
	}
	return Substitute(document, func(query string) (any, error) {
		return s.Query(strings.ReplaceAll(query, "request.object", "request.oldObject"))
	})
}

// Text is Substitute for a string that must stay one.
func (s Scope) Text(written string) (string, error) {
	value, err := s.Substitute(written)
	text, isText := value.(string)
	if err == nil && !isText {
		err = errors.New(written + " is not a string")
	}
	return text, err
}
