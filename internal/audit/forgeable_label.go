package audit

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/rule"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var forgeableLabel = &rule.Rule{Run: findForgeries, Rule: &finding.Rule{
	Name:     "forgeable-label",
	Severity: finding.Error,
	Summary:  "Someone can set, change or remove a label that something trusts.",
	Help: "Each finding was confirmed by making its requests. " +
		"It is an error where one write changes a label that Kubernetes' own guards go by, and a note for a label that kubelets are meant to set. " +
		"Any other is a warning: a route of several steps, a label that only places workloads or that another engine goes by, or a write that a webhook might refuse.",
	Example: `apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: confidential}
handler: kata
scheduling:
  nodeSelector: {amd.feature.node.kubernetes.io/snp: "true"}
`,
	Remedy: "Narrow the role, or apply the policies that `audit --fix` prints. Name an identity that should write the label with `--trust`.",
}}

func severityOf(f *forgery.Forgery) finding.Severity {
	switch {
	case f.Label.Stake == forgery.Information:
		return finding.Note
	case f.Label.Stake == forgery.Security && f.Kind == forgery.Direct && f.Doubt == "":
		return finding.Error
	}
	return finding.Warning
}

func findForgeries(pass *rule.Pass) {
	for _, f := range forgeries.Of(pass).Forgeries {
		if f.Kind == forgery.AcrossNodes {
			continue
		}
		details := finding.Forgery{
			Label: f.Label.Key, On: f.Label.Kind.Kind, By: f.By, Route: f.Route, Steps: f.Steps(),
			Indirect: f.Kind == forgery.Indirect, Administrators: f.Administrators,
		}
		for _, binding := range f.Through {
			details.Through = append(details.Through, binding.String())
		}
		for _, truster := range f.Label.Trusters {
			details.TrustedBy = append(details.TrustedBy, truster.What)
		}
		message := fmt.Sprintf("%s can %s, by %s", few(f.By, ", "), f.Deed, f.Route)
		if f.Doubt != "" {
			message += ", unless " + f.Doubt
		}
		message += "\nallowed by " + few(details.Through, "; ") + "\ntrusted by " + few(details.TrustedBy, ", ")

		reported := reportForgery(pass, f, message, details)
		reported.Severity = severityOf(f)
		if name := forgeries.Of(pass).LooksLikeOwner(f); name != "" {
			reported.Hint = fmt.Sprintf("a workload of %s looks like this label's controller; if it is, give --trust %[1]s", name)
		}
	}
}

// forgeries is the search for them.
var forgeries = rule.Share(func(pass *rule.Pass) *forgery.Search {
	loaded, given := pass.Cluster, make([]server.Object, len(pass.Cluster.Items))
	for i, item := range loaded.Items {
		given[i] = item.Object
	}
	options := settings.Of(pass)
	return forgery.Find(forgery.Cluster{Server: loaded.Server, Options: loaded.Options, Controllers: options.Controllers, Given: given}, options.Settings)
})

// proofs holds the forgery behind each finding that has one.
var proofs = rule.Share(func(*rule.Pass) map[identity]*forgery.Forgery { return map[identity]*forgery.Forgery{} })

// reportForgery tells a forgery from the others by its label, its identities and the requests of its route.
func reportForgery(pass *rule.Pass, f *forgery.Forgery, message string, details finding.Forgery) *finding.Draft {
	names := slices.Concat([]string{f.Label.Key}, f.By)
	for _, step := range details.Steps {
		names = append(names, step.Verb, path.Join(step.Kind, step.Subresource))
	}
	target, at := causeOf(pass, f)
	reported := pass.ReportState(target, at, strings.Join(names, " "), message)
	reported.Forgery = details
	proofs.Of(pass)[identify(finding.Finding(*reported))] = f
	return reported
}

// causeOf returns the first binding that was read from a file, or else the first such place that trusts the label.
func causeOf(pass *rule.Pass, f *forgery.Forgery) (server.Target, objpath.Path) {
	for _, binding := range f.Through {
		target := server.BindingTarget(binding)
		if rule.State.Of(pass)[target] != nil {
			return target, objpath.Of("roleRef")
		}
	}
	if i := slices.IndexFunc(f.Label.Trusters, func(truster forgery.Truster) bool { return rule.State.Of(pass)[truster.Object] != nil }); i >= 0 {
		return f.Label.Trusters[i].Object, f.Label.Trusters[i].Path
	}
	return f.Object, nil
}

// few lists the first names. The JSON report has them all.
func few(names []string, separator string) string {
	const most = 3
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], separator), len(names)-most)
	}
	return strings.Join(names, separator)
}
