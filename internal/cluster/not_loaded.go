package cluster

import (
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/plain"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// NotLoaded is the rule for state that no cluster could hold.
var NotLoaded = &finding.Rule{
	Name:     "not-loaded",
	Severity: finding.Warning,
	Summary:  "A document is left out of the audit, since no cluster could hold it.",
	Help: "If it is a policy or a binding, other findings may be missing or untrue. It is an error for a document that does not parse, " +
		"a warning for an object that the server would not store, and a note for one that only its deployer can complete.",
	Example: `apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata: {name: restricted}
`,
	Remedy: "`kubeverdict check` says what is wrong with it.",
}

// readable returns the items that can be handed to the server, and reports the rest.
func (c *Cluster) readable(items []*input.Item) []*input.Item {
	var objects []*input.Item
	for _, item := range items {
		if item.Fault != nil {
			c.reportFault(item.Fault)
			continue
		}
		if lost := item.LostText(); lost != nil {
			c.reportFault(lost)
		}
		if err := controller.CannotRead(item.Object); err != nil {
			c.leaveOut(item, err)
		} else {
			objects = append(objects, item)
		}
	}
	return objects
}

func (c *Cluster) reportFault(fault *finding.Finding) {
	f := *fault
	f.Rule = NotLoaded.Name
	c.Findings = append(c.Findings, f)
}

func (c *Cluster) leaveOut(item *input.Item, why error) {
	object := item.Object
	if object.GetName() == "" && object.GetGenerateName() != "" {
		return // It is made anew for each use, and is no lasting state.
	}
	f := NotLoaded.At(item.Locate(nil), plain.Message(why.Error()))
	f.Subject = item.Subject()
	switch weighed := sight.Weigh(&f, sight.Field(nil), item.Holes); {
	case weighed.IsUnknown():
		f.Severity, f.Message, f.Doubt = finding.Note, weighed.Message, weighed.Doubt
	case item.IsSecret(): // The error may quote a value.
		f.Message = "Secret " + object.GetName() + " does not fit its kind"
	}
	c.Findings = append(c.Findings, f)
}
