package apply

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// addCauses places faults in the entry's files, and keeps the causes in the order of their places.
func (e *entry) addCauses(faults ...finding.Finding) {
	if room := diagnose.MaxFaults - len(e.Result.Causes); len(faults) > room {
		faults, e.Result.MoreCauses = faults[:room], true
	}
	for _, cause := range faults {
		cause.Rule, cause.Severity = finding.Denied.Name, finding.Denied.Severity
		cause.Field = strings.TrimPrefix(cause.Field, ".")
		cause.Place = e.Manifest.LocateCause(cause.Path, cause.Flaw == finding.UnknownField)
		e.Result.Causes = append(e.Result.Causes, cause)
	}
	slices.SortStableFunc(e.Result.Causes, finding.ByPlace)
}

// explainDenial records a refusal, with every fault that can be found.
func (p *pass) explainDenial(e *entry, response *server.Response) {
	stage := response.Stage()
	e.Result.Deny(stage, stable.Sorted(response.Status))
	if stage == server.StageDecoding || stage == server.StageClient {
		p.findDecodingFaults(e)
		e.refuseBadMetadata()
	}
	if len(e.Result.Causes) == 0 {
		e.addCauses(diagnose.Response(e.object(), response)...)
	}
	p.adjustHints(e, stage)
}

// refuseBadMetadata gives kubectl's answer to metadata of the wrong type, which comes before the server's.
func (e *entry) refuseBadMetadata() {
	faults := diagnose.Metadata(e.object())
	if len(faults) == 0 {
		return
	}
	e.Result.Deny(server.StageClient, &metav1.Status{Message: "unable to decode: " + faults[0].Message})
	if len(e.Result.Causes) == 0 {
		e.addCauses(faults...)
	}
}

// findDecodingFaults lists them all, and then submits the object without them to see what else is wrong.
func (p *pass) findDecodingFaults(e *entry) {
	types := p.cluster.Types(e.Target.Kind)
	if types == nil {
		return
	}
	mended, client := diagnose.Mend(e.object(), types), p.sender.clientFor(e.Object)
	faults := slices.DeleteFunc(mended.Faults(), func(fault finding.Finding) bool { return !minds(client, fault) })
	if len(faults) == 0 {
		return
	}
	e.Result.Message = mended.CompleteMessage(e.Result.Message)
	e.addCauses(faults...)
	// Only validation counts, since a policy could object to the very fields that we took out.
	response := p.sender.send(e, mended.Object, p.session.base.lastSent(e), true)
	if response.Stage() == server.StageValidation {
		e.addCauses(mended.FaultsOfOriginal(diagnose.Response(mended.Object, response))...)
	}
}

// adjustHints adds what only the client or the schema's origin can tell.
func (p *pass) adjustHints(e *entry, stage server.Stage) {
	origin := p.session.loan.Origin(e.groupKind())
	for i := range e.Result.Causes {
		switch cause := &e.Result.Causes[i]; {
		case cause.Flaw == finding.Unquoted && p.sender.client.QuoteHint != "":
			cause.Hint = p.sender.client.QuoteHint
		case origin != "" && p.session.loan.IsSupplied(e.groupKind()) && (stage == server.StageDecoding || stage == server.StageValidation):
			if cause.Flaw == finding.UnknownField && cause.Hint == "" && p.session.loan.IsFromCatalog(e.groupKind()) {
				cause.Flaw = finding.NovelField
			}
			cause.Hint = strings.TrimPrefix(cause.Hint+"; the schema is that of "+origin, "; ")
			if cause.Flaw == finding.UnknownField {
				cause.Hint += "; if the field is newer than that, give the real CRD"
			}
		}
	}
}
