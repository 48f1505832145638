package controller

import (
	"errors"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Unreadable is the rule controller-cannot-read.
var Unreadable = &finding.Rule{
	Name:     "controller-cannot-read",
	Severity: finding.Warning,
	Summary:  "An object would be stored, but its controller could not decode it.",
	Help:     "The CRD in the input is looser than the controller's own type. What the object would do is left out of the effects.",
	Remedy:   "Give the field the type that the message names.",
}

// reportUnreadable gives each *DecodeError in an error to its object of the change. An object of the state is named when that is loaded.
func (c *Change) reportUnreadable(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // Each of them is wanted, not the first.
		for _, each := range joined.Unwrap() {
			c.reportUnreadable(each)
		}
		return
	}
	failure, ok := errors.AsType[*DecodeError](err)
	if !ok {
		return
	}
	for _, o := range c.Objects {
		if o.IsStored() && o.Target == server.TargetOf(failure.Object) && !o.HasFinding(Unreadable, nil) {
			o.Report(Unreadable, nil, "its controller cannot read "+failure.Error())
		}
	}
}
