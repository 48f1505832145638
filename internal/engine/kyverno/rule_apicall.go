package kyverno

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// This file answers a rule's calls of the Kubernetes API from the state.

var apiPaths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (run *ruleRun) loadAPICall(scope expr.Scope, name string, written apiCallText) (any, error) {
	if written.URLPath == "" {
		return nil, run.rule.uses("apiCall.service, which needs the network")
	}
	call, err := substituted(scope, written)
	if err != nil {
		return nil, fmt.Errorf("failed to substitute variables in context entry %s %s: %w", name, written.URLPath, err)
	}
	address, err := url.Parse(call.URLPath)
	if err != nil {
		return nil, run.rule.uses("a urlPath that does not parse")
	}
	address.Path = path.Clean("/" + address.Path)
	asked, err := apiPaths.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: address.Path}})
	if err != nil {
		return nil, run.rule.uses("a urlPath that does not parse")
	}
	if own := run.policy.described.Namespace; own != "" && asked.Namespace != own {
		return nil, fmt.Errorf("failed to fetch data for APICall: path %s is not in the policy's namespace %s", address.Path, own)
	}

	var answer any
	switch {
	case call.Method == http.MethodPost && address.Path == "/apis/authorization.k8s.io/v1/subjectaccessreviews":
		answer, err = run.lookups.reviewAccess(call)
	case call.Method == http.MethodPost || asked.Resource == "" || asked.Subresource != "" || asked.Verb != "get" && asked.Verb != "list":
		err = run.lookups.cannotAnswer("it calls %s, which only a live cluster can answer", written.URLPath)
	default:
		answer, err = run.lookups.read(asked, address.Query())
	}
	switch {
	case isUnavailable(err) || err != nil && written.Default == nil:
		return nil, fmt.Errorf("failed to fetch data for APICall: %w", err)
	case err != nil:
		return expr.Value(written.Default), nil //nolint:nilerr // The default stands in for a call that fails.
	case call.JMESPath == "":
		return expr.Value(answer), nil
	}
	if answer, err = scope.Search(call.JMESPath, expr.Value(answer)); err != nil {
		return nil, fmt.Errorf("failed to apply JMESPath %s for context entry %s: %w", call.JMESPath, name, err)
	}
	return plainJSON(answer)
}

// read answers a GET of one object, or of a list.
func (l *lookups) read(asked *request.RequestInfo, query url.Values) (any, error) {
	version := schema.GroupVersion{Group: asked.APIGroup, Version: asked.APIVersion}
	kind, err := l.kindOf(version.String(), asked.Resource)
	if err != nil {
		return nil, err
	}
	resource, served := l.cluster.Resolve(kind)
	if !served {
		return nil, l.cannotAnswer("it reads a %s of %s, which is not served", kind.Kind, version)
	}
	namespace := asked.Namespace
	if !resource.Namespaced {
		namespace = ""
	}
	if asked.Name != "" {
		object, err := l.get(kind, namespace, asked.Name)
		if err != nil {
			return nil, err
		}
		return object.Object, nil
	}
	byLabel, byField, err := l.selectorsOf(query)
	if err != nil {
		return nil, err
	}
	objects, err := l.list(kind, namespace, byLabel)
	items := []any{}
	for _, object := range objects {
		if byField.Matches(selectableFields(object.Object)) {
			item := maps.Clone(object.Object)
			if !resource.Custom { // the items of a built-in list do not repeat their kind
				delete(item, "apiVersion")
				delete(item, "kind")
			}
			items = append(items, item)
		}
	}
	return map[string]any{"apiVersion": version.String(), "kind": kind.Kind + "List", "metadata": map[string]any{}, "items": items}, err
}

// selectable holds the fields that a list may select by. The server knows more, each for some kinds.
var selectable = []string{"metadata.name", "metadata.namespace", "spec.nodeName"}

func selectableFields(object map[string]any) fields.Set {
	set := fields.Set{}
	for _, name := range selectable {
		set[name] = objpath.Of(strings.Split(name, ".")...).Text(object)
	}
	return set
}

func (l *lookups) selectorsOf(query url.Values) (labels.Selector, fields.Selector, error) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != "labelSelector" && name != "fieldSelector" {
			return nil, nil, l.cannotAnswer("it lists with the parameter %s", name)
		}
	}
	byField, err := fields.ParseSelector(query.Get("fieldSelector"))
	if err != nil {
		return nil, nil, err
	}
	for _, requirement := range byField.Requirements() {
		if !slices.Contains(selectable, requirement.Field) {
			return nil, nil, l.cannotAnswer("it lists by the field %s", requirement.Field)
		}
	}
	byLabel, err := labels.Parse(query.Get("labelSelector"))
	return byLabel, byField, err
}

// reviewAccess answers a SubjectAccessReview. A no may rest on bindings that the state lacks.
func (l *lookups) reviewAccess(call apiCallText) (any, error) {
	body := map[string]any{}
	for _, field := range call.Data {
		body[field.Key] = field.Value
	}
	review, err := recast[authorizationv1.SubjectAccessReview](body)
	spec, asked := review.Spec, review.Spec.ResourceAttributes
	if err != nil || asked == nil || spec.User == "" && len(spec.Groups) == 0 {
		return nil, l.cannotAnswer("it posts a SubjectAccessReview that is not about a user and a resource")
	}
	decision, reason, _ := l.cluster.Authorizer().Authorize(context.Background(), authorizer.AttributesRecord{ // an error is no opinion
		User: &user.DefaultInfo{Name: spec.User, Groups: spec.Groups}, ResourceRequest: true, Verb: asked.Verb, Namespace: asked.Namespace,
		APIGroup: asked.Group, APIVersion: asked.Version, Resource: asked.Resource, Subresource: asked.Subresource, Name: asked.Name,
	})
	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: decision == authorizer.DecisionAllow, Reason: reason}
	if !review.Status.Allowed && !l.cluster.HoldsAll(schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}) {
		return nil, l.cannotAnswer("it asks for access that no binding in the input gives")
	}
	return recast[any](review)
}
