package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Test is a test file, ready to run.
type Test struct {
	File        string
	Description string
	Cluster     []*input.Item
	Steps       []Step

	controllers []string
	document    *input.Document
	// texts is everything that the test was read from.
	texts [][]byte
}

// Step is one request and the answer that it must get.
type Step struct {
	Name    string
	Line    int
	Request server.Request
	Expect  Expect

	path objpath.Path
	// expects is set if it has an `expect`. item is its object, if it has one.
	expects bool
	item    *input.Item
}

var testHeader = regexp.MustCompile(`kubeverdict/v\d`)

// Load reads the tests under paths. In a folder it passes over other files; a named file must be a test.
func Load(paths []string, stdin io.Reader) ([]*Test, error) {
	files, err := input.Find(paths)
	if err != nil {
		return nil, err
	}
	var (
		tests []*Test
		errs  []error
	)
	for _, file := range files {
		found, err := loadFile(file, stdin)
		if err == nil && file.Named && len(found) == 0 {
			err = fmt.Errorf("%s: not a test: it needs `apiVersion: %s` and `kind: Test`", file.Path, input.OwnVersion)
		}
		tests, errs = append(tests, found...), append(errs, err)
	}
	return tests, errors.Join(errs...)
}

func loadFile(file input.File, stdin io.Reader) ([]*Test, error) {
	data, err := file.Read(stdin)
	if err != nil {
		return nil, err
	}
	var tests []*Test
	for _, document := range input.Split(file.Path, data) {
		if !file.Named && !testHeader.Match(document.Text) {
			continue
		}
		value, syntax := document.Value()
		if syntax != nil {
			return nil, syntax
		}
		fields, _ := value.(map[string]any)
		header := unstructured.Unstructured{Object: fields}
		if header.GetKind() != "Test" && fields["steps"] == nil || !testHeader.MatchString(header.GetAPIVersion()) {
			continue
		}
		test, err := (&loader{Own: input.Own{Document: document, Decoded: value}}).load()
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return tests, nil
}

type loader struct {
	input.Own
	test Test
}

func (l *loader) load() (*Test, error) {
	var written file
	if err := l.Decode("Test", &written); err != nil {
		return nil, err
	}
	for i, name := range written.Controllers {
		if !slices.Contains(controller.Names, name) {
			return nil, l.ErrorAt(objpath.Of("controllers").Index(i), "the controllers are %s", strings.Join(controller.Names, " and "))
		}
	}
	if len(written.Steps) == 0 {
		return nil, l.ErrorAt(objpath.Of("steps"), "the test has no steps")
	}
	l.test = Test{File: l.File, Description: written.Description, controllers: written.Controllers, document: l.Document, texts: [][]byte{l.Text}}
	for i := range written.Cluster {
		if err := l.addState(objpath.Of("cluster").Index(i)); err != nil {
			return nil, err
		}
	}
	for i, step := range written.Steps {
		path := objpath.Of("steps").Index(i)
		position, _ := l.Locate(path)
		loaded := Step{Name: cmp.Or(step.Name, "step "+strconv.Itoa(i+1)), Line: position.Line, Expect: step.Expect, path: path}
		_, loaded.expects = path.Key("expect").Get(l.Decoded)
		var err error
		if loaded.item, err = l.objectOf(&step, path); err == nil {
			loaded.Request, err = step.request(loaded.item)
		}
		if err != nil {
			return nil, l.ErrorAt(path, "%v", err)
		}
		l.test.Steps = append(l.test.Steps, loaded)
	}
	return &l.test, nil
}

func (l *loader) addState(path objpath.Path) error {
	entry, _ := path.Get(l.Decoded)
	items := input.Flatten(l.Document, path, entry)
	if name, isPath := entry.(string); isPath {
		var err error
		if items, err = input.ReadState([]string{l.beside(name)}, nil); err != nil {
			return l.ErrorAt(path, "%v", err)
		}
		if len(items) == 0 {
			return l.ErrorAt(path, "%s holds no object", name)
		}
	}
	for _, item := range items {
		if item.Fault != nil {
			return item.Fault
		}
		if item.Document != l.Document {
			l.test.texts = append(l.test.texts, item.Document.Text)
		}
	}
	l.test.Cluster = append(l.test.Cluster, items...)
	return nil
}

func (l *loader) beside(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(l.File), name)
}

func (s step) request(body *input.Item) (server.Request, error) {
	request := server.Request{
		User: server.Identity{Name: s.As, Groups: s.Groups, Extra: s.Extra}, Verb: cmp.Or(s.Verb, server.Create), Subresource: s.Subresource,
		PatchType: patchTypes[s.PatchType], FieldManager: s.FieldManager, FieldValidation: s.FieldValidation, Force: s.Force, DryRun: s.DryRun,
	}
	if err := s.validate(request.Verb); err != nil {
		return request, err
	}
	if request.Body = s.Object; request.Verb == server.Patch {
		request.Body = s.Patch
	}
	if request.Verb == server.Get || request.Verb == server.Delete {
		request.Body = nil
	}

	if s.Target != nil {
		request.Kind = schema.FromAPIVersionAndKind(s.Target.APIVersion, s.Target.Kind)
		request.Namespace, request.Name = s.Target.Namespace, s.Target.Name
	} else {
		request.Target = server.TargetOf(body.Object)
	}
	if request.Kind.Kind == "" || request.Kind.Version == "" {
		return request, errors.New("the step's `target` or `object` needs an apiVersion and a kind")
	}
	return request, nil
}

func (s step) validate(verb server.Verb) error {
	switch writesObject := verb == server.Create || verb == server.Update || verb == server.Apply; {
	case !verb.Valid():
		return fmt.Errorf("unknown verb %q: use create, update, apply, patch, delete or get", verb)
	case patchTypes[s.PatchType] == "":
		return fmt.Errorf("unknown patchType %q: use merge, strategic or json", s.PatchType)
	case (verb == server.Patch) != (s.Patch != nil):
		return errors.New("`verb: patch` and `patch` go together")
	case writesObject && s.Object == nil:
		return fmt.Errorf("%s needs an `object` or a `file`", verb)
	case s.Object == nil && s.Target == nil:
		return fmt.Errorf("%s needs a `target`", verb)
	}
	return nil
}

// objectOf returns a step's object, nil if it has none. It reads a `file` into the step.
func (l *loader) objectOf(s *step, path objpath.Path) (*input.Item, error) {
	if s.Object != nil {
		value, _ := path.Key("object").Get(l.Decoded)
		fields, ok := value.(map[string]any)
		if !ok || s.File != "" {
			return nil, errors.New("`object` must be a map, and cannot go with `file`")
		}
		return &input.Item{Object: &unstructured.Unstructured{Object: fields}, Document: l.Document, Root: path.Key("object")}, nil
	}
	if s.File == "" {
		return nil, nil
	}
	items := input.ReadManifests([]input.File{{Path: l.beside(s.File), Named: true}}, strings.NewReader(""))[0].Items
	if len(items) != 1 {
		return nil, fmt.Errorf("%s holds %d objects, and a step takes one", s.File, len(items))
	}
	if items[0].Fault != nil {
		return nil, items[0].Fault
	}
	l.test.texts = append(l.test.texts, items[0].Document.Text)
	var err error
	s.Object, err = json.Marshal(items[0].Object.Object)
	return items[0], err
}
