package gatekeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	regoschema "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego/schema"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// regoProgram is a template in Rego. It uses OPA's evaluator and not Gatekeeper's driver, which compiles the query
// and converts the object again for each template, and cannot say what an evaluation read.
type regoProgram struct {
	compiler *ast.Compiler
	query    ast.Body
	words    review.Vocabulary
	// inventory is nil unless the template refers to data.inventory.
	inventory *inventory
	// selfContained holds the bodies of the violation rules that do not refer to it, even through other rules.
	selfContained []ast.Body
}

// The parts of `data` that a template may refer to, and the package in which its own rules are put.
const (
	inventoryRoot = "inventory"
	libraryRoot   = "lib"
	templateRoot  = "template"
)

func dataRef(root string) ast.Ref {
	return ast.DefaultRootRef.Append(ast.StringTerm(root))
}

func compileRego(source *regoschema.Source, p *plugin) (program, error) {
	modules, err := parseModules(source)
	if err != nil {
		return nil, err
	}
	r := &regoProgram{words: review.Vocabulary{}}
	for _, module := range modules {
		readsInventory, err := r.survey(module)
		if err != nil {
			return nil, err
		}
		if readsInventory {
			r.inventory = &inventory{plugin: p, words: r.words}
		}
	}
	r.compiler = ast.NewCompiler().WithCapabilities(capabilities())
	if r.compiler.Compile(modules); r.compiler.Failed() {
		return nil, r.compiler.Errors
	}
	rules := r.compiler.GetRules(dataRef(templateRoot).Append(ast.StringTerm("violation")))
	if len(rules) == 0 {
		return nil, errors.New("it has no rule named violation")
	}
	for _, rule := range rules {
		if r.inventory != nil && !r.reachesInventory(rule, map[*ast.Rule]bool{}) {
			r.selfContained = append(r.selfContained, rule.Body)
		}
	}
	r.query, err = r.compiler.QueryCompiler().Compile(ast.MustParseBody("data." + templateRoot + ".violation[found]"))
	return r, err
}

func parseModules(source *regoschema.Source) (map[string]*ast.Module, error) {
	options := ast.ParserOptions{RegoVersion: ast.RegoV0, Capabilities: capabilities()}
	if source.Version == "v1" {
		options.RegoVersion = ast.RegoV1
	}
	modules := map[string]*ast.Module{}
	for i, text := range slices.Concat([]string{source.Rego}, source.Libs) {
		name := "rego"
		if i > 0 {
			name = "libs[" + strconv.Itoa(i-1) + "]"
		}
		module, err := ast.ParseModuleWithOpts(name, text, options)
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			module.Package.Path = dataRef(templateRoot)
		case !module.Package.Path.HasPrefix(dataRef(libraryRoot)):
			return nil, fmt.Errorf("the package of %s is not under %s", name, libraryRoot)
		}
		modules[name] = module
	}
	return modules, nil
}

// survey adds a module's strings to the vocabulary, and refuses the references to `data` that Gatekeeper refuses.
func (r *regoProgram) survey(module *ast.Module) (readsInventory bool, err error) {
	visit := func(term *ast.Term) bool {
		switch value := term.Value.(type) {
		case ast.String:
			r.words[string(value)] = true
		case ast.Ref:
			switch {
			case value.HasPrefix(dataRef(inventoryRoot)):
				readsInventory = true
			case value.HasPrefix(ast.DefaultRootRef) && !value.HasPrefix(dataRef(libraryRoot)):
				err = fmt.Errorf("%v: %v is neither under data.%s nor under data.%s", term.Location, value, libraryRoot, inventoryRoot)
			}
		}
		return false
	}
	for _, imported := range module.Imports {
		ast.WalkTerms(imported, visit)
	}
	for _, rule := range module.Rules {
		ast.WalkTerms(rule, visit)
	}
	return readsInventory, err
}

func (r *regoProgram) reachesInventory(rule *ast.Rule, visited map[*ast.Rule]bool) bool {
	if visited[rule] {
		return false
	}
	visited[rule] = true
	reaches := false
	ast.WalkRefs(rule, func(ref ast.Ref) bool {
		reaches = reaches || ref.HasPrefix(dataRef(inventoryRoot))
		return false
	})
	for used := range r.compiler.Graph.Dependencies(rule) {
		reaches = reaches || r.reachesInventory(used.(*ast.Rule), visited)
	}
	return reaches
}

func (r *regoProgram) evaluate(ctx context.Context, s *subject, constraint server.Object) (verdict review.Verdict, err error) {
	written, _ := parametersField.Get(constraint.Object)
	if written == nil {
		written = map[string]any{}
	}
	reviewed, parameters := s.regoValue(), ast.MustInterfaceToValue(written) // Rego can hold any JSON value.
	input := ast.ObjectTerm(ast.Item(ast.StringTerm("review"), ast.NewTerm(reviewed)), ast.Item(ast.StringTerm("parameters"), ast.NewTerm(parameters)))
	run := func(store storage.Store, tracers ...topdown.QueryTracer) ([]string, error) {
		return r.violations(ctx, store, input, tracers...)
	}

	if r.inventory == nil {
		verdict.Violations, err = run(emptyStore())
	} else {
		verdict.Violations, err = r.inventory.judge(run, func() bool { return r.refusesWhateverExists(ctx, input) })
	}
	return verdict, err
}

// refusesWhateverExists reports whether there is a violation that no other object has a part in.
func (r *regoProgram) refusesWhateverExists(ctx context.Context, input *ast.Term) bool {
	found := false
	for _, body := range r.selfContained {
		_ = r.solve(ctx, body, emptyStore(), input, func(topdown.QueryResult) error { // the whole template has run without an error
			found = true
			return nil
		})
	}
	return found
}

func (r *regoProgram) solve(ctx context.Context, query ast.Body, store storage.Store, input *ast.Term, each func(topdown.QueryResult) error,
	tracers ...topdown.QueryTracer,
) error {
	transaction := storage.NewTransactionOrDie(ctx, store) // A store in memory refuses none.
	defer store.Abort(ctx, transaction)
	cancel := topdown.NewCancel()
	defer context.AfterFunc(ctx, cancel.Cancel)()
	prepared := topdown.NewQuery(query).WithCompiler(r.compiler).WithStore(store).WithTransaction(transaction).WithInput(input).WithCancel(cancel)
	for _, tracer := range tracers {
		prepared = prepared.WithQueryTracer(tracer).WithIndexing(false) // the index of rules reads data with no event
	}
	return prepared.Iter(ctx, each)
}

// violations returns their messages. As in Gatekeeper, an error of evaluation is one too.
func (r *regoProgram) violations(ctx context.Context, store storage.Store, input *ast.Term, tracers ...topdown.QueryTracer) ([]string, error) {
	var messages []string
	seen := ast.NewSet()
	err := r.solve(ctx, r.query, store, input, func(result topdown.QueryResult) error {
		found := result["found"]
		message := found.Get(ast.StringTerm("msg"))
		if message == nil || seen.Contains(found) {
			return nil
		}
		seen.Add(found)
		text, isString := message.Value.(ast.String)
		if !isString {
			return review.Unavailable("the msg of a violation is not a string, which makes Gatekeeper's webhook fail")
		}
		messages = append(messages, string(text))
		return nil
	}, tracers...)
	if unavailable, ok := errors.AsType[review.Unavailable](err); ok {
		return nil, unavailable
	}
	if err != nil {
		messages = []string{err.Error()}
	}
	slices.Sort(messages)
	return messages, nil
}
