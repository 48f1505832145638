package diagnose

import "github.com/kubeverdict/kubeverdict/internal/finding"

// DroppedField is the rule for a field that is lost on its way into the cluster.
var DroppedField = &finding.Rule{
	Name:     "dropped-field",
	Severity: finding.Warning,
	Summary:  "A lenient client would lose a field that the schema does not have.",
	Help:     "The object is stored, and behaves as if the field had never been written.",
	Remedy:   "Correct the field's name or its indentation, or remove it.",
}

// UnservedResource is the rule for a policy's question to the authorizer that no ordinary role can answer with yes.
var UnservedResource = &finding.Rule{
	Name:     "authorizer-unknown-resource",
	Severity: finding.Warning,
	Summary:  "A policy asks the authorizer about a resource that its group does not serve.",
	Help:     "Only a wildcard grants such a resource, so the check fails for everyone but administrators.",
	Remedy:   "Use the resource's plural name, as RBAC does.",
}
