package apply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file decides when a refusal rests on a value that we cannot see: a placeholder, or ciphertext.

func dependsOn(gap *input.Gap) *finding.Finding {
	return gap.Doubt.At(finding.Place{}, "it depends on "+gap.What)
}

// mayBeRefused is for an object that was built without all of its inputs.
func mayBeRefused(item *input.Item, refusal string) *finding.Finding {
	return item.Doubt.At(finding.Place{}, "it was built from incomplete input, and as built it would be refused: "+refusal)
}

// discountGaps takes out the causes that rest on a gap. If none is left, the verdict is unknown.
// The response is nil if nothing was sent.
func (e *entry) discountGaps(response *server.Response) {
	if e.Result.Verdict == outcome.Denied && e.Manifest.Doubt != nil {
		e.Result.SetUnknown(mayBeRefused(e.Manifest.Item, e.Result.Causes[0].Statement()))
	}
	if e.Result.Verdict != outcome.Denied || len(e.Manifest.Gaps) == 0 {
		return
	}
	var first *input.Gap
	standing := slices.DeleteFunc(slices.Clone(e.Result.Causes), func(cause finding.Finding) bool {
		gap := e.gapBehind(cause, response)
		first = cmp.Or(first, gap)
		return gap != nil
	})
	switch {
	case first == nil:
	case len(standing) == 0:
		e.Result.SetUnknown(dependsOn(first))
	default:
		statements := make([]string, len(standing))
		for i, cause := range standing {
			statements[i] = cause.Statement()
		}
		e.Result.Causes, e.Result.Message = standing, strings.Join(statements, ", ")
	}
}

func (e *entry) gapBehind(cause finding.Finding, response *server.Response) *input.Gap {
	// An unknown field is a fault of the key, whatever the value.
	if cause.Flaw == finding.UnknownField && !diagnose.QuotesPlaceholder(cause.Field) {
		return nil
	}
	if denial, ok := diagnose.DenialBehind(cause, response); ok {
		return gapReadBy(e.Manifest.Item, denial, func(path objpath.Path) objpath.Path { return path })
	}
	at := cause.Path
	aboutWhole := len(at) == 0 && e.Result.Stage != string(server.StageValidation)
	return findGap(e.Manifest.Item, func(gap input.Gap) bool {
		if at.HasPrefix(gap.Path) || diagnose.ShowsElsewhere(cause, gap.Path) {
			return true
		}
		holdsGap := cause.Flaw != finding.AbsentField && gap.Path.HasPrefix(at)
		return !aboutWhole && (holdsGap || diagnose.QuotesPlaceholder(cause.Message))
	})
}

// gapReadBy returns a gap whose value a denial may rest on. asJudged says where a field of the manifest is in the judged object.
func gapReadBy(item *input.Item, denial trace.PolicyDenial, asJudged func(objpath.Path) objpath.Path) *input.Gap {
	uses := usesOf(denial)
	return findGap(item, func(gap input.Gap) bool {
		path := asJudged(gap.Path)
		if len(path) == 0 {
			return false
		}
		if path[0].Key == "stringData" { // The server moves it before any policy sees it.
			path = slices.Concat(objpath.Of("data"), path[1:])
		}
		// The request names the object too, and a selector reads the labels.
		switch {
		case slices.Equal(path, objpath.Of("metadata", "name")) && uses.Reads(celreads.Request, objpath.Of("name")):
			return true
		case slices.Equal(path, objpath.Of("metadata", "namespace")):
			return true
		}
		return uses.Reads(celreads.Object, path) || slices.ContainsFunc(denial.Basis.Fields, func(field objpath.Path) bool {
			return path.HasPrefix(field) || field.HasPrefix(path)
		})
	})
}

// gapBehindDerived is discountGaps for an object that a controller made of the item's.
func gapBehindDerived(item *input.Item, response *server.Response) *finding.Finding {
	if !response.Allowed() && item.Doubt != nil {
		return mayBeRefused(item, response.Status.Message)
	}
	if response.Allowed() || len(item.Gaps) == 0 {
		return nil
	}
	denials := response.Trace.PolicyDenials
	if len(denials) == 0 && diagnose.QuotesPlaceholder(response.Status.Message) {
		return dependsOn(&item.Gaps[0])
	}
	var first *input.Gap
	for _, denial := range denials {
		gap := cmp.Or(gapReadBy(item, denial, inTemplate("template")), gapReadBy(item, denial, inTemplate("jobTemplate")),
			gapReadBy(item, denial, func(path objpath.Path) objpath.Path { return path }))
		if gap == nil {
			return nil
		}
		first = cmp.Or(first, gap)
	}
	if first == nil {
		return nil
	}
	return dependsOn(first)
}

// inTemplate returns the function that gives the part of a path below a key, or nil.
func inTemplate(key string) func(objpath.Path) objpath.Path {
	return func(path objpath.Path) objpath.Path {
		if i := slices.Index(path, objpath.Step{Key: key}); i >= 0 {
			return path[i+1:]
		}
		return nil
	}
}

func findGap(item *input.Item, matches func(input.Gap) bool) *input.Gap {
	if i := slices.IndexFunc(item.Gaps, matches); i >= 0 {
		return &item.Gaps[i]
	}
	return nil
}
