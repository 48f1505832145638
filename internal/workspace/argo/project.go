package argo

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// project holds the rules of an AppProject for one cluster. A nil project allows everything.
type project struct {
	projectSpec
	name    string
	cluster cluster
}

// findProject returns nil unless we can see all of the project's rules.
func (a *application) findProject(to cluster) *project {
	ref := deployer.Ref{Kind: projectKind, Namespace: a.site.Namespace, Name: cmp.Or(a.Project, "default")}
	item := a.site.FindAnywhere(ref)
	if item == nil { // an Application may be in another namespace than Argo CD
		ref.Namespace = ""
		item = a.site.Find(ref)
	}
	inherited, _ := setting(a.site, "globalProjects")
	p := &project{name: ref.Name, cluster: to}
	if item == nil || len(item.Holes.Of(sight.Value, sight.Input)) > 0 || inherited != "" || decode(item.Object.Object["spec"], &p.projectSpec) != nil {
		return nil
	}

	// A cluster or a repository that is scoped to a project is allowed in it.
	for _, r := range slices.Concat(registrations(a.site, "cluster"), registrations(a.site, "repository")) {
		switch {
		case r.isEncrypted && r.project != "":
			return nil
		case r.project != p.name:
		case r.url != "":
			p.SourceRepos = append(p.SourceRepos, r.url)
		default:
			p.Destinations = append(p.Destinations, destination{Server: r.server, Name: r.name, Namespace: "*"})
		}
	}
	return p
}

// objectionsTo returns the conditions under which Argo CD would sync nothing of an Application.
func (p *project) objectionsTo(a *application) []*finding.Finding {
	if p == nil {
		return nil
	}
	var faults []*finding.Finding
	for _, s := range a.sources {
		if !p.allowsRepository(s.RepoURL) {
			message := fmt.Sprintf("application repo %s is not permitted in project '%s'", credentials.ReplaceAllString(s.RepoURL, "://"), p.name)
			faults = append(faults, a.site.Refuse(s.at.Key("repoURL"), message))
		}
	}
	if to := a.Destination; !p.allowsNamespace(to.Namespace) {
		const format = "application destination server '%s' and namespace '%s' do not match any of the allowed destinations in project '%s'"
		faults = append(faults, a.site.Refuse(destinationPath, fmt.Sprintf(format, cmp.Or(to.Name, to.Server), to.Namespace, p.name)))
	}
	return faults
}

// impersonate makes the client act as the project's account for the destination, if Argo CD is set to do so.
func (p *project) impersonate(a *application) {
	if enabled, _ := setting(a.site, "application.sync.impersonation.enabled"); p == nil || enabled != "true" {
		return
	}
	namespace := a.Destination.Namespace
	for _, rule := range p.DestinationServiceAccounts {
		switch {
		case !matcher(rule.Namespace)(namespace):
		case p.cluster.server == "" && rule.Server != "*":
			return // We cannot tell whether it is this one.
		case matcher(rule.Server)(p.cluster.server):
			home, name, hasHome := strings.Cut(rule.Account, ":")
			if !hasHome {
				home, name = cmp.Or(namespace, a.site.Namespace), rule.Account
			}
			a.target.Client.User, a.target.Client.Administrator = serviceaccount.MakeUsername(home, name), ""
			return
		}
	}
	if enforced, known := setting(a.site, "application.sync.impersonation.enforced"); known && enforced != "false" {
		const format = "no matching service account found for destination server %s and namespace %s in project '%s'"
		a.target.Fail(a.site.Refuse(destinationPath, fmt.Sprintf(format, cmp.Or(p.cluster.server, p.cluster.name), namespace, p.name)))
	}
}

// whyNotPermitted returns the project's refusal of one object, or "". The namespace is empty for a kind that has none.
func (p *project) whyNotPermitted(object *unstructured.Unstructured, namespace string) string {
	kind := kindOf(object)
	lists := func(list []resources) bool {
		return slices.ContainsFunc(list, func(r resources) bool {
			return matchesName(r.Group, kind.Group) && matchesName(r.Kind, kind.Kind) && matchesName(cmp.Or(r.Name, "*"), object.GetName())
		})
	}
	permitted := lists(p.ClusterResourceWhitelist) && !lists(p.ClusterResourceBlacklist)
	if namespace != "" {
		permitted = (p.NamespaceResourceWhitelist == nil || lists(p.NamespaceResourceWhitelist)) && !lists(p.NamespaceResourceBlacklist)
	}
	switch {
	case !permitted:
		return fmt.Sprintf("resource %s:%s is not permitted in project %s", kind.Group, kind.Kind, p.name)
	case namespace != "" && !sight.HasPlaceholder(namespace) && !p.allowsNamespace(namespace):
		return fmt.Sprintf("namespace %s is not permitted in project '%s'", namespace, p.name)
	}
	return ""
}

func matchesName(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
	return matched
}

// admits matches a pattern that a leading "!" may turn round. A denial is one that such a pattern does not admit.
func admits(pattern, text string, separators ...rune) (admitted, denied bool) {
	if forbidden, isDenial := strings.CutPrefix(pattern, "!"); isDenial {
		denied = matcher(forbidden, separators...)(text)
		return !denied, denied
	}
	return pattern == "*" || matcher(pattern, separators...)(text), false
}

// admitsUnlessKnown gives a cluster whose name or address is not in the input the benefit of the doubt.
func admitsUnlessKnown(pattern, text string) (admitted, denied bool) {
	if text == "" {
		return pattern != "", false
	}
	return admits(pattern, text)
}

func (p *project) allowsNamespace(namespace string) bool {
	allowed := false
	for _, rule := range p.Destinations {
		byName, nameDenied := admitsUnlessKnown(rule.Name, p.cluster.name)
		byServer, serverDenied := admitsUnlessKnown(strings.TrimSuffix(rule.Server, "/"), p.cluster.server)
		inNamespace, namespaceDenied := admits(rule.Namespace, namespace)
		switch {
		case (byName || byServer) && inNamespace:
			allowed = true
		case nameDenied, serverDenied && inNamespace, namespaceDenied && byServer && (p.cluster.server != "" || rule.Server == "*"):
			return false
		}
	}
	return allowed
}

func (p *project) allowsRepository(url string) bool {
	allowed := false
	for _, pattern := range p.SourceRepos {
		admitted, denied := admits(normalURL(pattern), normalURL(url), '/')
		if denied {
			return false
		}
		allowed = allowed || admitted
	}
	return allowed
}

var (
	credentials = regexp.MustCompile(`://[^/@]*@`)
	scpAddress  = regexp.MustCompile(`^(!?[^/@:]+@[^/:]+):`)
)

// normalURL gives one form to the spellings that Argo CD takes for one repository. HTTPS and SSH stay apart.
func normalURL(url string) string {
	url = scpAddress.ReplaceAllString(strings.ToLower(strings.TrimSpace(url)), "$1/")
	return strings.TrimSuffix(strings.Replace(url, "ssh://", "", 1), ".git")
}
