package kyverno

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file gives a rule its variables.

func mentionsRoles(configuration server.Object) bool {
	return review.Mentions(configuration, ".roles", ".clusterRoles")
}

func (c *call) requestVariables() map[string]any {
	request := c.Fields()
	if c.readsRoles {
		for name, held := range map[string][]string{"roles": c.roles().namespaced, "clusterRoles": c.roles().clusterWide} {
			if len(held) > 0 {
				request[name], _ = recast[any](held) // they are strings
			}
		}
	}
	namespace, name, _ := serviceaccount.SplitUsername(c.GetUserInfo().GetName()) // both are empty for any other user
	return map[string]any{"request": expr.Value(request), "serviceAccountName": name, "serviceAccountNamespace": namespace}
}

func (run *ruleRun) newScope(ctx context.Context) expr.Scope {
	scope := run.settings.interpreter().NewScope(ctx, run.variables()).WithDeferred("images", run.loadImages)
	if run.words = scope.Words; run.Object != run.sent {
		scope = withObject(scope, run.Object)
	}
	return scope
}

func withObject(scope expr.Scope, object server.Object) expr.Scope {
	return scope.WithRequest(map[string]any{"object": expr.Value(object.Object)})
}

// load computes the variable of a context entry.
func (run *ruleRun) load(scope expr.Scope, entry contextEntry) (any, error) {
	switch {
	case entry.ConfigMap != nil:
		value, err := run.loadConfigMap(scope, *entry.ConfigMap)
		if err != nil {
			return nil, fmt.Errorf("failed to retrieve config map for context entry %s: %w", entry.Name, err)
		}
		return value, nil
	case entry.APICall != nil:
		return run.loadAPICall(scope, entry.Name, *entry.APICall)
	case entry.Global != nil:
		return run.lookups.GetGlobalReference(entry.Global.Name, "")
	case entry.Image != nil:
		return nil, run.rule.uses("imageRegistry, which needs a registry")
	case entry.Variable != nil:
		return loadVariable(scope, entry.Name, *entry.Variable)
	}
	return nil, errors.New("missing ConfigMap|APICall|ImageRegistry|Variable in context entry " + entry.Name)
}

// loadVariable takes the default if the query fails, or if it finds nothing among the variables.
func loadVariable(scope expr.Scope, name string, written variableText) (any, error) {
	query, queryErr := scope.Text(written.JMESPath)
	fallback, defaultErr := scope.Substitute(written.Default)
	value, valueErr := scope.Substitute(written.Value)
	if err := cmp.Or(queryErr, defaultErr, valueErr); err != nil {
		return nil, fmt.Errorf("failed to substitute variables in context entry %s: %w", name, err)
	}
	var err error
	switch {
	case query != "" && written.Value != nil:
		value, err = scope.Search(query, expr.Value(value))
	case query != "":
		value, err = scope.Query(query)
	}
	switch {
	case isUnavailable(err) || err != nil && fallback == nil:
		return nil, fmt.Errorf("failed to apply jmespath %s to variable <nil>: %w", query, err)
	case err != nil || value == nil && written.Value == nil:
		value = fallback
	}
	if value == nil {
		return nil, fmt.Errorf("failed to add context entry for variable %s since it evaluated to nil", name)
	}
	return plainJSON(value)
}

// plainJSON returns a result as a variable holds it. Some of Kyverno's functions return Go types of their own.
func plainJSON(result any) (any, error) {
	value, err := recast[any](result)
	return expr.Value(value), err
}

func (run *ruleRun) loadConfigMap(scope expr.Scope, written objectName) (any, error) {
	named, err := substituted(scope, written)
	if err != nil {
		return nil, err
	}
	own := run.policy.described.Namespace
	namespace := cmp.Or(named.Namespace, own, "default")
	if own != "" && namespace != own {
		return nil, fmt.Errorf("configMap namespace %q is different from policy namespace %q", namespace, own)
	}
	object, err := run.lookups.get(configMap.Kind, namespace, named.Name)
	if err != nil {
		return nil, fmt.Errorf("failed to get configmap %s/%s : %w", namespace, named.Name, err)
	}
	return expr.Value(map[string]any{"data": object.Object["data"], "metadata": object.Object["metadata"]}), nil
}
