package kyverno

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// admissionController is where Kyverno's chart and manifest put the Deployment that serves its webhooks.
var admissionController = server.Target{Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), Namespace: "kyverno", Name: "kyverno-admission-controller"}

// exceptionFlags is what that Deployment's arguments say of exceptions.
type exceptionFlags struct {
	// deployment names it. It is empty if the cluster has none in sight, and every exception is then honoured.
	deployment string
	enabled    bool
	namespace  string
}

func (p *plugin) exceptionFlags() exceptionFlags {
	kind := admissionController.Kind.GroupKind()
	return p.latestFlags.Get(p.cluster.Stamp(kind), func() exceptionFlags {
		for _, namespace := range []string{admissionController.Namespace, ""} {
			for _, object := range p.cluster.Objects(kind, namespace) {
				if flags := p.flagsOf.Get(object, readFlags); flags.deployment != "" {
					return flags
				}
			}
		}
		return exceptionFlags{}
	})
}

// readFlags knows Kyverno's Deployment by its component and its container, since a release may have any name and namespace.
func readFlags(object server.Object) exceptionFlags {
	if object.GetLabels()["app.kubernetes.io/component"] != "admission-controller" && object.GetName() != admissionController.Name {
		return exceptionFlags{}
	}
	deployment, err := review.Decode[appsv1.Deployment](object)
	if err != nil {
		return exceptionFlags{}
	}
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if container.Name == "kyverno" {
			return parseFlags(server.TargetOf(object).String(), slices.Concat(container.Command, container.Args))
		}
	}
	return exceptionFlags{}
}

// parseFlags takes a value that is still a placeholder for one that turns nothing off.
func parseFlags(deployment string, arguments []string) exceptionFlags {
	flags := exceptionFlags{deployment: deployment}
	for i, argument := range arguments {
		name, value, hasValue := strings.Cut(argument, "=")
		switch strings.TrimPrefix(name, "-") {
		case "enablePolicyException", "-enablePolicyException":
			enabled, err := strconv.ParseBool(value)
			flags.enabled = enabled || err != nil
		case "exceptionNamespace", "-exceptionNamespace":
			if !hasValue && i+1 < len(arguments) {
				value = arguments[i+1]
			}
			if flags.namespace = value; strings.Contains(value, "$") {
				flags.namespace = "*"
			}
		}
	}
	return flags
}

// whyIgnored says why Kyverno does not read an exception of some API group and namespace, or is empty.
func (f exceptionFlags) whyIgnored(group, namespace string) string {
	switch {
	case f.deployment == "":
		return ""
	case !f.enabled:
		return f.deployment + " does not set --enablePolicyException to true"
	case f.namespace == "" && group == ruleGroup:
		return f.deployment + " does not set --exceptionNamespace"
	case f.namespace != "" && f.namespace != "*" && f.namespace != namespace:
		return f.deployment + " takes exceptions only from the namespace " + f.namespace
	}
	return ""
}

// honours explains an exception to a policy that Kyverno does not read.
func (c *call) honours(policy, exception *trace.Policy, group string) bool {
	why := c.exceptionFlags().whyIgnored(group, exception.Namespace)
	if why != "" {
		c.Explain(policy, nil, exception.String()+" does not count: "+why)
	}
	return why == ""
}

func (c *call) celExceptionsFor(policy *celPolicy) []*celException {
	return slices.DeleteFunc(slices.Clone(c.celExceptions), func(e *celException) bool {
		return !e.isFor(policy.described) || !c.honours(policy.described, e.described, celGroup)
	})
}
