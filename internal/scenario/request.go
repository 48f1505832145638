package scenario

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/testfile"
)

var patchTypes = map[string]types.PatchType{
	"": types.MergePatchType, "merge": types.MergePatchType, "strategic": types.StrategicMergePatchType, "json": types.JSONPatchType,
}

// requestOf returns what a step sends. The body is nil if the step has no object.
func requestOf(s testfile.Step, body *input.Item) (server.Request, error) {
	request := server.Request{
		User: server.Identity{Name: s.As, Groups: s.Groups, Extra: s.Extra}, Verb: cmp.Or(server.Verb(s.Verb), server.Create), Subresource: s.Subresource,
		FieldSelector: s.FieldSelector, LabelSelector: s.LabelSelector, AllNamespaces: s.AllNamespaces,
		PatchType: patchTypes[s.PatchType], FieldManager: s.FieldManager, FieldValidation: s.FieldValidation, Force: s.Force, DryRun: s.DryRun,
	}
	if err := validate(s, request.Verb); err != nil {
		return request, err
	}
	switch request.Verb {
	case server.Patch:
		request.Body = s.Patch
	case server.Create, server.Update, server.Apply, server.Connect:
		request.Body = s.Object
	}
	if s.Target != nil {
		request.Kind = schema.FromAPIVersionAndKind(s.Target.APIVersion, s.Target.Kind)
		request.Namespace, request.Name = s.Target.Namespace, s.Target.Name
	} else {
		request.Target = server.TargetOf(body.Object)
	}
	switch {
	case request.Kind.Kind == "" || request.Kind.Version == "":
		return request, errors.New("the step's `target` or `object` needs an apiVersion and a kind")
	case request.Verb.TakesSelectors() && request.Name+request.Subresource != "":
		return request, fmt.Errorf("%s takes no name and no subresource; select one object with `fieldSelector: metadata.name=NAME`", request.Verb)
	case request.AllNamespaces && request.Namespace != "":
		return request, errors.New("`allNamespaces` and a namespace do not go together")
	}
	return request, nil
}

func validate(s testfile.Step, verb server.Verb) error {
	sendsObject := verb == server.Create || verb == server.Update || verb == server.Apply
	switch {
	case !verb.Valid():
		return fmt.Errorf("unknown verb %q: use create, update, apply, patch, delete, get, list, watch, deletecollection or connect", verb)
	case patchTypes[s.PatchType] == "":
		return fmt.Errorf("unknown patchType %q: use merge, strategic or json", s.PatchType)
	case (verb == server.Patch) != (s.Patch != nil):
		return errors.New("`verb: patch` and `patch` go together")
	case sendsObject && s.Object == nil:
		return fmt.Errorf("%s needs an `object` or a `file`", verb)
	case s.Object == nil && s.Target == nil:
		return fmt.Errorf("%s needs a `target`", verb)
	case !verb.TakesSelectors() && (s.FieldSelector+s.LabelSelector != "" || s.AllNamespaces):
		return errors.New("selectors and `allNamespaces` go only with list, watch and deletecollection")
	case verb == server.Connect && s.Subresource == "":
		return errors.New("connect needs a `subresource`, such as exec")
	}
	return nil
}
