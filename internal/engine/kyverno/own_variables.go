package kyverno

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/ext/wildcard"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
)

// This file judges which variables a policy uses, and its context entries.

// Kyverno takes a query for defined if it matches one of these anywhere, so any call of a function is.
var (
	predefined             = regexp.MustCompile(`request|serviceAccountName|serviceAccountNamespace|element|elementIndex|@|images|image|([a-z_0-9]+\()[^{}]`)
	predefinedInBackground = regexp.MustCompile(`request\.|element|elementIndex|@|images|images\.|image\.|([a-z_0-9]+\()[^{}]`)
	aboutTheUser           = regexp.MustCompile(`[^.](serviceAccountName|serviceAccountNamespace|request.userInfo|request.roles|request.clusterRoles)\b`)
)

func (p *judgedPolicy) faultInVariables() error {
	if orTrue(p.Background) {
		if err := p.firstUseOfTheUser(); err != nil {
			return fmt.Errorf("only select variables are allowed in background mode. Set spec.background=false to disable background mode for this policy rule: %w ", err)
		}
	}
	for i := range p.Rules {
		if err := p.faultInVariablesOf(i); err != nil {
			return fmt.Errorf("policy contains invalid variables: %w", err)
		}
	}
	return nil
}

// firstUseOfTheUser finds what a scan in the background, which no user asks for, cannot know.
func (p *judgedPolicy) firstUseOfTheUser() (err error) {
	for i := range p.Rules {
		note := func(at *field.Path, f *Filter) {
			if name := f.userField(); name != "" && err == nil {
				err = errors.New("invalid variable used at path: " + strings.ReplaceAll(at.Child(name).String(), ".", "/"))
			}
		}
		p.Rules[i].Match.each(rulesPath.Index(i).Child("match"), note)
		p.Rules[i].Exclude.each(rulesPath.Index(i).Child("exclude"), note)
	}
	if err != nil || slices.ContainsFunc(p.Rules, func(r ruleText) bool { return r.Mutate != nil && !r.mutates() }) {
		return err
	}
	return expr.EachVariable(p.object.Object["spec"], func(variable expr.Variable, _ string) error {
		if aboutTheUser.MatchString(variable.Written) {
			return errors.New("variable " + variable.Written + " is not allowed")
		}
		return nil
	})
}

// written returns a copy of a rule with all of its fields, also those that we do not read.
func (p *judgedPolicy) written(index int) map[string]any {
	spec, _ := p.object.Object["spec"].(map[string]any)
	rules, _ := spec["rules"].([]any)
	fields, _ := runtime.DeepCopyJSONValue(rules[index]).(map[string]any)
	return fields
}

func hasVariables(document any) bool {
	return expr.EachVariable(document, func(expr.Variable, string) error { return errors.ErrUnsupported }) != nil
}

func (p *judgedPolicy) faultInVariablesOf(index int) error {
	r, written := &p.Rules[index], p.written(index)
	misplaced := func(section string) error {
		return fmt.Errorf("rule %q should not have variables in %s section", r.Name, section)
	}
	if r.Mutate != nil {
		operations, _ := decodePatch(r.Mutate.JSONPatch) // a fault in it is found later
		if slices.ContainsFunc(operations, func(operation patchOperation) bool { return hasVariables(operation.Path) }) {
			return misplaced("patchesJSON6902 path")
		}
	}
	for _, section := range []string{"exclude", "match"} {
		if hasVariables(written[section]) {
			return misplaced(section)
		}
	}
	for _, check := range r.VerifyImages {
		if slices.ContainsFunc(append(slices.Clip(check.References), check.Image), func(reference string) bool { return hasVariables(reference) }) {
			return misplaced("image reference")
		}
	}
	delete(written, "verifyImages") // its attestations define variables of their own

	defined := r.definedNames()
	if r.Mutate != nil && !r.mutates() {
		// The rule's own context and preconditions come before it has a target.
		if err := p.faultInQueries(map[string]any{"context": written["context"], "preconditions": written["preconditions"]}, defined); err != nil {
			return fmt.Errorf("invalid variables defined at mutate.targets[0]: %w", err)
		}
		defined = append(defined, "*target.*", "*serviceAccountName*")
	}
	if err := p.faultInQueries(written, defined); err != nil {
		return fmt.Errorf("variable substitution failed for rule %s: %w", r.Name, err)
	}
	return nil
}

// faultInQueries takes patterns for the queries that are allowed besides the predefined ones.
func (p *judgedPolicy) faultInQueries(document any, defined []string) error {
	allowed := predefined
	if orTrue(p.Background) {
		allowed = predefinedInBackground
	}
	_, err := expr.Substitute(document, func(query string) (any, error) {
		if err := expr.Parse(query); err != nil {
			return nil, fmt.Errorf("invalid JMESPath query %s: %w", query, err)
		}
		if query = strings.ReplaceAll(query, `"`, ""); allowed.MatchString(query) || wildcard.CheckPatterns(defined, query) {
			return nil, nil
		}
		return nil, fmt.Errorf(`variable %s must match regex "%s" or patterns %v`, query, allowed, defined)
	})
	return err
}

// definedNames returns patterns for the queries that the rule's contexts allow. Kyverno does not look into nested loops.
func (r *ruleText) definedNames() (patterns []string) {
	entries := slices.Clone(r.Context)
	if r.Validate != nil {
		for _, loop := range r.Validate.ForEach {
			entries = append(entries, loop.Context...)
		}
	}
	if r.Mutate != nil {
		for _, loop := range r.Mutate.ForEach {
			entries = append(entries, loop.Context...)
		}
		for _, target := range r.Mutate.Targets {
			entries = append(entries, target.Context...)
		}
	}
	if r.Generate != nil {
		for _, loop := range r.Generate.ForEach {
			entries = append(entries, loop.Context...)
		}
	}
	for _, entry := range entries {
		if name := entry.Name; entry.ConfigMap != nil {
			patterns = append(patterns, name+".data", name+".metadata", name+".data.*", name+".metadata.*")
		} else {
			patterns = append(patterns, name+"*")
		}
	}
	return patterns
}

func faultInUseOfElement(rule map[string]any) error {
	return expr.EachVariable(rule, func(variable expr.Variable, at string) error {
		if strings.HasPrefix(variable.Query, "element") && !strings.Contains(at, "/foreach/") {
			return fmt.Errorf("variable '%s' present outside of foreach at path %s", variable.Query, at)
		}
		return nil
	})
}

func (p *judgedPolicy) faultInContext(r *ruleText) error {
	if len(r.Context) > 0 && r.Validate != nil && r.Validate.CEL != nil {
		return errors.New("context variables are not supported for CEL expressions in validate rules")
	}
	for _, entry := range r.Context {
		if err := entry.fault(); err != nil {
			return err
		}
		if entry.Global != nil && p.isNamespaced() {
			return errors.New("globalReference is not allowed in namespaced policies")
		}
	}
	return nil
}

func (e contextEntry) fault() error {
	root, _, _ := strings.Cut(e.Name, ".")
	switch {
	case e.Name == "":
		return errors.New("a name is required for context entries")
	case slices.Contains([]string{"images", "request", "serviceAccountName", "serviceAccountNamespace", "element", "elementIndex"}, root):
		return fmt.Errorf("entry name %s is invalid as it conflicts with a pre-defined variable %s", e.Name, root)
	case count(e.ConfigMap != nil, e.APICall != nil, e.Global != nil, e.Image != nil, e.Variable != nil) != 1:
		return errors.New("exactly one of configMap or apiCall or imageRegistry or variable is required for context entries")
	case e.ConfigMap != nil && e.ConfigMap.Name == "":
		return errors.New("a name is required for configMap context entry")
	case e.ConfigMap != nil && e.ConfigMap.Namespace == "":
		return errors.New("a namespace is required for configMap context entry")
	case e.APICall != nil && e.APICall.URLPath != "" && e.APICall.Service != nil:
		return errors.New("a URLPath cannot be used for service API calls")
	case e.APICall != nil:
		return faultInQuery(e.APICall.JMESPath)
	case e.Global != nil:
		return faultInQuery(e.Global.JMESPath)
	case e.Image != nil:
		return faultInQuery(e.Image.JMESPath)
	case e.Variable == nil:
		return nil
	case e.Variable.JMESPath == "" && e.Variable.Value == nil:
		return errors.New("a variable must define a value or a jmesPath expression")
	case e.Variable.JMESPath == "" && e.Variable.Default != nil:
		return errors.New("a variable must define a default value only when a jmesPath expression is defined")
	}
	return faultInQuery(e.Variable.JMESPath)
}

func faultInQuery(query string) error {
	if query == "" || hasVariables(query) {
		return nil
	}
	if err := expr.Parse(query); err != nil {
		return fmt.Errorf("failed to parse JMESPath %s: %w", query, err)
	}
	return nil
}
