package audit

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var forgeableLabel = Rule{
	Name:    "forgeable-label",
	Summary: "Someone can set, change or remove a label that something trusts.",
	Help: "Each finding was confirmed by making the requests. It is an error for a label that security rests on, " +
		"a warning for one that only places workloads or where a webhook might refuse the write, and a note for one that kubelets are meant to set.",
	Example: `apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: confidential}
handler: kata
scheduling:
  nodeSelector: {amd.feature.node.kubernetes.io/snp: "true"}
`,
	Remedy: "Narrow the role, or apply the policies that `audit --fix` prints. Name an identity that should write the label with `--trust`.",
	find:   findForgeries,
}

var severityOfStake = map[forgery.Stake]finding.Severity{forgery.Information: finding.Note, forgery.Placement: finding.Warning, forgery.Security: finding.Error}

func findForgeries(a *Audit, found func(Finding)) {
	for _, f := range a.forgeries().Forgeries {
		label := f.Label
		var through, trustedBy []string
		for _, binding := range f.Through {
			through = append(through, binding.String())
		}
		for _, truster := range label.Trusters {
			trustedBy = append(trustedBy, truster.What)
		}
		severity := severityOfStake[label.Stake]
		message := fmt.Sprintf("%s can %s, by %s", few(f.By, ", "), f.Deed, f.Route)
		if f.Doubt != "" {
			if message += ", unless " + f.Doubt; severity == finding.Error {
				severity = finding.Warning
			}
		}
		message += "\nallowed by " + few(through, "; ") + "\ntrusted by " + few(trustedBy, ", ")

		target, path := a.causeOf(f)
		problem := a.at(target, path, severity, message)
		problem.Label, problem.On, problem.By, problem.Route = label.Key, label.Kind.Kind, f.By, f.Route
		problem.Through, problem.TrustedBy, problem.forgery = through, trustedBy, f
		found(problem)
	}
}

// causeOf returns the first binding that was read from a file, or else the first such place that trusts the label.
func (a *Audit) causeOf(f *forgery.Forgery) (server.Target, objpath.Path) {
	for _, binding := range f.Through {
		if target := (server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(binding.Kind), Namespace: binding.Namespace, Name: binding.Name}); a.byTarget[target] != nil {
			return target, objpath.Of("roleRef")
		}
	}
	if i := slices.IndexFunc(f.Label.Trusters, func(truster forgery.Truster) bool { return a.byTarget[truster.Object] != nil }); i >= 0 {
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
