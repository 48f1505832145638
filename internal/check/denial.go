package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

func (e *entry) deny(stage server.Stage, status *metav1.Status) {
	e.result.Verdict, e.result.Stage = Denied, string(stage)
	e.result.Code, e.result.Reason, e.result.Message = int(status.Code), string(status.Reason), status.Message
}

func (e *entry) addCauses(faults []diagnose.Fault) {
	for _, fault := range faults {
		e.result.Causes = append(e.result.Causes, Cause{
			Field: strings.TrimPrefix(fault.Field, "."), Message: fault.Message, Hint: fault.Hint, Place: e.item.Locate(fault.Path), fault: fault,
		})
	}
	slices.SortStableFunc(e.result.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// explainDenial records a refusal, with every fault that can be found.
func (a *applier) explainDenial(e *entry, response *server.Response) {
	e.deny(response.Stage(), stable.Sorted(response.Status))
	if stage := response.Stage(); stage == server.StageDecoding || stage == server.StageClient {
		a.findDecodingFaults(e)
		e.refuseBadMetadata()
	}
	if len(e.result.Causes) == 0 {
		e.addCauses(faultsOf(e.item.Object, response))
	}
}

// refuseBadMetadata gives kubectl's answer to metadata of the wrong type, which comes before the server's.
func (e *entry) refuseBadMetadata() {
	faults := diagnose.Metadata(e.item.Object)
	if len(faults) == 0 {
		return
	}
	e.deny(server.StageClient, &metav1.Status{Message: "unable to decode: " + faults[0].Message})
	if len(e.result.Causes) == 0 {
		e.addCauses(faults)
	}
}

// findDecodingFaults lists them all, and then submits the object without them to see what else is wrong.
func (a *applier) findDecodingFaults(e *entry) {
	types := a.cluster.Types(e.target.Kind)
	if types == nil {
		return
	}
	mended := diagnose.Mend(e.item.Object, types)
	faults := slices.DeleteFunc(mended.Faults(), func(fault diagnose.Fault) bool { return !a.clientMinds(fault) })
	if len(faults) == 0 {
		return
	}
	e.result.Message = withAllFaults(e.result.Message, e.target, mended)
	e.addCauses(faults)

	// Only validation: a policy could object to the very fields that we took out.
	if response := a.send(e, mended.Object, true); response.Stage() == server.StageValidation {
		e.addCauses(mended.Later(faultsOf(mended.Object, response)))
	}
}

// withAllFaults replaces the end of the server's message, where it names a fault or two as chance has it.
func withAllFaults(message string, target server.Target, mended *diagnose.Mended) string {
	if head, _, ok := strings.Cut(message, "Kind="+target.Kind.Kind+"): "); ok && len(mended.SchemaFaults) > 0 {
		var errs typed.ValidationErrors
		for _, fault := range mended.SchemaFaults {
			errs = append(errs, typed.ValidationError{Path: fault.Field, ErrorMessage: fault.Message})
		}
		return head + "Kind=" + target.Kind.Kind + "): " + errs.Error()
	}
	marker := fmt.Sprintf("unable to convert unstructured object to %v: ", target.Kind)
	if head, _, ok := strings.Cut(message, marker); ok && len(mended.ValueFaults) > 0 {
		return head + marker + mended.ValueFaults[0].Message
	}
	return message
}

// faultsOf adds, to the one failed validation that the server names, those of every other policy.
func faultsOf(object server.Object, response *server.Response) []diagnose.Fault {
	faults := diagnose.Status(object, stable.Sorted(response.Status))
	for _, denial := range response.Trace.PolicyDenials {
		message := denial.String()
		if !slices.ContainsFunc(faults, func(fault diagnose.Fault) bool { return fault.Message == message }) {
			faults = append(faults, diagnose.Fault{Message: message})
		}
	}
	return faults
}
