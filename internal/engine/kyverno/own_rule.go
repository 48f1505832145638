package kyverno

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/pkg/engine/anchor"
	"github.com/kyverno/kyverno/pkg/engine/variables/regex"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file judges the body of a rule.

func (p *judgedPolicy) faultInRule(index int) error {
	r := &p.Rules[index]
	within := func(part string, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("path: spec.rules[%d]%s: %w", index, part, err)
	}
	faults := []error{
		r.faultInKindsNamed(index), within(".preconditions", faultInConditions(r.Preconditions, true)),
		faultInUseOfElement(p.written(index)), within("", p.faultInContext(r)),
	}
	if r.CELPreconditions != nil && (r.Validate == nil || r.Validate.CEL == nil) && len(r.VerifyImages) == 0 {
		faults = append(faults, within("", errors.New("celPrecondition can only be used with validate.cel")))
	}
	switch {
	case r.Validate != nil:
		faults = append(faults, within(".validate", r.Validate.fault()))
	case r.Mutate != nil:
		faults = append(faults, faultInJSONPatch(r.Mutate.JSONPatch, index), within(".mutate", r.Mutate.fault()))
	case len(r.VerifyImages) > 0:
		faults = append(faults, p.faultInImageChecks(r.VerifyImages, rulesPath.Index(index).Child("verifyImages")))
	case r.Generate != nil && slices.Contains(r.Match.Resources.Kinds, r.Generate.Kind):
		faults = append(faults, errors.New("generation kind and match resource kind should not be the same"))
	case r.Generate != nil:
		faults = append(faults, within(".generate.data", faultInAnchors(r.Generate.Data, func(anchor.Anchor) bool { return false })))
	}
	if slices.ContainsFunc(r.patterns(), hasMetadataThatIsNoText) {
		faults = append(faults, errors.New(`labels and annotations supports only string values, "use double quotes around the non string values"`))
	}
	return cmp.Or(faults...)
}

// faultInImageChecks does not look at their attestors.
func (p *judgedPolicy) faultInImageChecks(checks []imageCheck, at *field.Path) error {
	action := p.Action
	for i, check := range checks {
		switch action = cmp.Or(check.Action, action); {
		case !action.enforces() && orTrue(check.MutateDigest):
			return field.Invalid(at.Index(i).Child("mutateDigest"), true, "mutateDigest must be set to false for ‘Audit’ failure action")
		case len(check.References) == 0 && check.Image == "":
			return invalid(at.Index(i), "An image reference is required")
		}
	}
	return nil
}

func hasMetadataThatIsNoText(pattern any) bool {
	for _, path := range []objpath.Path{objpath.Of("metadata"), objpath.Of("spec", "template", "metadata")} {
		for _, key := range []string{"labels", "annotations"} {
			for _, entry := range path.Key(key).Map(pattern) {
				if _, isText := entry.(string); !isText {
					return true
				}
			}
		}
	}
	return false
}

// faultInConditions looks at their operands too, unless they are those of a loop.
func faultInConditions(conditions *expr.Conditions, withOperands bool) error {
	if conditions == nil {
		return nil
	}
	for _, c := range slices.Concat(conditions.Any, conditions.All) {
		key, _ := c.Key.(string)
		switch {
		case withOperands && (c.Key == nil || c.Value == nil || c.Operator == ""):
			return errors.New("entered value of `key`, `value` or `operator` is missing or misspelled")
		case !slices.Contains(expr.Operators(), c.Operator):
			return fmt.Errorf("entered value of `operator` is invalid. valid values: %+q", expr.Operators())
		case withOperands && strings.ReplaceAll(key, " ", "") == "{{request.operation}}":
			if err := faultInOperations(c.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func faultInOperations(value any) error {
	if text, _ := value.(string); strings.HasPrefix(text, "{{") && strings.HasSuffix(text, "}}") {
		return nil
	}
	operations, isList := value.([]any)
	if !isList {
		operations = []any{value}
	}
	for _, operation := range operations {
		if !slices.Contains([]string{"CREATE", "UPDATE", "DELETE", "CONNECT"}, fmt.Sprint(operation)) {
			return fmt.Errorf("unknown value '%v' found under the 'value' field. Only the following values are allowed: [CREATE, UPDATE, DELETE, CONNECT]", operation)
		}
	}
	return nil
}

func (v *validateText) fault() error {
	switch count(v.Pattern != nil, v.AnyPattern != nil, v.Deny != nil, v.ForEach != nil, v.PodSecurity != nil, v.CEL != nil, v.Manifests != nil, v.Assert != nil) {
	case 0:
		return errors.New("one of pattern, anyPattern, deny, foreach, cel must be specified")
	case 1:
	default:
		return errors.New("only one of pattern, anyPattern, deny, foreach, cel can be specified")
	}
	if _, isList := v.AnyPattern.([]any); v.AnyPattern != nil && !isList {
		return errors.New("failed to deserialize anyPattern, expect array")
	}
	for _, loop := range v.ForEach {
		switch bodies := count(loop.Pattern != nil, loop.AnyPattern != nil, loop.Deny != nil, len(loop.ForEach) > 0); {
		case loop.List == "":
			return errors.New("foreach.list is required")
		case bodies == 0:
			return errors.New("one of pattern, anyPattern, deny, or a nested foreach must be specified")
		case bodies > 1:
			return errors.New("only one of pattern, anyPattern, deny, or a nested foreach can be specified")
		}
	}
	validates := func(a anchor.Anchor) bool { return !anchor.IsAddIfNotPresent(a) }
	return cmp.Or(v.faultInConditions(true), faultInAnchors([]any{v.Pattern, v.AnyPattern}, validates), v.CEL.fault())
}

func (c Check) faultInConditions(withOperands bool) (err error) {
	if c.Deny != nil {
		err = faultInConditions(c.Deny.Conditions, withOperands)
	}
	for _, loop := range c.ForEach {
		err = cmp.Or(err, faultInConditions(loop.Preconditions, false), loop.faultInConditions(false))
	}
	return err
}

func faultInAnchors(document any, isSupported func(anchor.Anchor) bool) error {
	var faults []string
	objpath.Walk(document, func(path objpath.Path, value any) bool {
		key := path[len(path)-1].Key
		items, _ := value.([]any)
		switch anchored := anchor.Parse(key); {
		case anchored == nil:
		case !isSupported(anchored):
			faults = append(faults, "unsupported anchor "+key)
		case anchor.IsExistence(anchored) && len(items) == 0:
			faults = append(faults, "existence anchor "+key+" should have value of type list, with at least one value")
		}
		return true
	})
	if len(faults) == 0 {
		return nil
	}
	return errors.New(slices.Min(faults))
}

func (t *celText) fault() error {
	switch {
	case t == nil || t.ParamKind == nil && t.ParamRef == nil:
		return nil
	case t.ParamRef == nil:
		return errors.New("cel.paramRef is required")
	case (t.ParamRef.Name == "") == (t.ParamRef.Selector == nil):
		return errors.New("one of cel.paramRef.name or cel.paramRef.selector must be set")
	case t.ParamRef.ParameterNotFoundAction == nil:
		return errors.New("cel.paramRef.parameterNotFoundAction is required")
	case t.ParamKind == nil || t.ParamKind.APIVersion == "" || t.ParamKind.Kind == "":
		return errors.New("cel.paramKind is required, with its apiVersion and its kind")
	}
	return nil
}

func (p Patch) fault() error {
	if count(len(p.ForEach) > 0, p.StrategicMerge != nil, p.JSONPatch != "") > 1 {
		return errors.New("only one of `foreach`, `patchStrategicMerge`, or `patchesJson6902` is allowed")
	}
	for _, loop := range p.ForEach {
		patches := count(loop.StrategicMerge != nil, loop.JSONPatch != "")
		switch err := faultInConditions(loop.Preconditions, false); {
		case err != nil:
			return err
		case len(loop.ForEach) > 0 && (loop.Context != nil || loop.Preconditions != nil || patches > 0):
			return errors.New("a nested foreach cannot contain other declarations")
		case len(loop.ForEach) > 0: // Kyverno looks at no loop after it
			return loop.fault()
		case patches != 1:
			return errors.New("only one of `patchStrategicMerge` or `patchesJson6902` is allowed")
		}
	}
	return nil
}

type patchOperation struct {
	Op   string `json:"op"`
	Path string `json:"path"`
}

func decodePatch(text string) (operations []patchOperation, err error) {
	err = yaml.Unmarshal([]byte(text), &operations)
	return operations, err
}

func faultInJSONPatch(text string, index int) error {
	operations, err := decodePatch(regex.RegexVariables.ReplaceAllString(text, "${1}variable"))
	if err != nil {
		return fmt.Errorf("path must begin with a forward slash: spec.rules[%d]: %w", index, err)
	}
	for _, operation := range operations {
		switch {
		case !strings.HasPrefix(operation.Path, "/"):
			return fmt.Errorf("path must begin with a forward slash: spec.rules[%d]: %s", index, operation.Path)
		case !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, operation.Op):
			return fmt.Errorf("unexpected kind: spec.rules[%d]: %s", index, operation.Op)
		}
	}
	return nil
}
