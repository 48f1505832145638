package apply

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// judge gives the verdict on an addressed object, and lets the controllers act on it.
func (p *pass) judge(e *entry) {
	defer p.finish(e)
	e.Result.File, e.Result.Line = e.Manifest.Start()
	var response *server.Response
	switch e.Result.Verdict {
	case outcome.Unknown:
		e.refuseBadMetadata()
	case "":
		response = p.submit(e)
	}
	if e.Result.Verdict == outcome.Denied {
		p.weighCauses(e, response)
	}
}

// finish also keeps a fault of our own on one object from losing the report on the others.
func (p *pass) finish(e *entry) {
	if recover() != nil {
		// The panic's value is left out, since it could quote a Secret.
		e.Result.SetUnknown(finding.OurFault.At(finding.Place{}, "internal error, please report it; it was at "+panicSite()))
	}
	if judged := p.session.options.Judged; judged != nil && !p.isBase {
		judged()
	}
}

// panicSite names the function that panicked. It must be called from the deferred function.
func panicSite() string {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", frame.Function, frame.Line)
		}
	}
}

// submit returns nil if the client sends nothing.
func (p *pass) submit(e *entry) *server.Response {
	if !p.prepare(e) {
		return nil
	}
	response := p.lookPastRanges(e, p.sendOnce(e))
	if response.Allowed() && (p.isBase || p.session.options.KeepStored) {
		e.Stored = response.Body
	}
	e.Result.Explanation = response.Trace.Steps
	p.observe(e.Object, response, false)

	switch why := unanswered(response); {
	case why != nil:
		e.Result.SetUnknown(why)
	case response.Allowed():
		e.Result.Verdict, e.Result.Code = outcome.Allowed, response.Code
		for _, watcher := range p.watchers {
			if watcher.Stored != nil {
				watcher.Stored(e.Object, response)
			}
		}
	default:
		p.explainDenial(e, response)
	}
	return response
}

// prepare does what the client does about an object that is there already, and reports whether it goes on to send its own.
func (p *pass) prepare(e *entry) bool {
	manifest := e.Manifest
	if manifest.IfPresent == deployment.Update && manifest.Objection == nil || e.Target.Name == "" || !p.cluster.Has(e.Target) {
		return true
	}
	switch manifest.IfPresent {
	case deployment.Leave:
		e.Result.Verdict, e.DryRun = outcome.Allowed, true
		e.Result.Assume(finding.Assume(e.Result.About() + " is left as it is stored"))
		return false
	case deployment.Recreate:
		p.cluster.Drop(e.Target)
		return true
	}
	if manifest.Objection == nil || p.isBase || p.session.base.lastSent(e) != nil {
		return true
	}
	objection := manifest.Objection(p.sender.stored(e))
	if objection != "" {
		e.refuseFor(finding.Finding{Message: objection})
	}
	return objection == ""
}

func (p *pass) sendOnce(e *entry) *server.Response {
	if answer := e.answer; answer != nil {
		e.answer = nil // The last entry to let go frees the response.
		return answer()
	}
	return p.send(e)
}

func (p *pass) send(e *entry) *server.Response {
	client := p.sender.clientFor(e.Object)
	if client.Method == deployment.ServerSide && !client.ForceConflicts && p.cluster.OwnersUnknown(e.Target) {
		e.force = true
		e.Result.Assume(finding.Assume("no other manager owns the fields that change"))
	}
	response := p.sender.send(e, e.object(), p.session.base.lastSent(e), e.DryRun)
	cannotChange := response.Code == http.StatusUnprocessableEntity || response.Code == http.StatusConflict
	if e.Manifest.IfPresent == deployment.RecreateIfRefused && cannotChange && p.cluster.Has(e.Target) {
		p.cluster.Drop(e.Target)
		return p.sender.send(e, e.object(), nil, e.DryRun)
	}
	return response
}
