package argo

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// application is an Application while it is followed.
type application struct {
	site *deployer.Site
	item *input.Item
	applicationSpec
	name     string
	sources  []placedSource
	target   deployer.Target
	tracking tracking
}

// placedSource is a source, and where the Application has it.
type placedSource struct {
	source
	at objpath.Path
}

var (
	specPath        = objpath.Of("spec")
	destinationPath = specPath.Key("destination")
)

func followApplication(site *deployer.Site, item *input.Item) deployer.Target {
	a := &application{site: site, item: item, name: item.Object.GetName()}
	if err := decode(item.Object.Object["spec"], &a.applicationSpec); err != nil {
		return deployer.Failed(a.site.Refuse(specPath, "spec: "+err.Error()))
	}
	a.sources = a.listSources()
	if fault := a.whyInvalid(); fault != nil {
		return deployer.Failed(fault)
	}

	cluster := findCluster(site, a.Destination)
	a.target.Destination = cluster.label()
	a.target.Client = a.client()
	a.target.Client.Administrator = controllerAccount(a.site, cluster)
	a.target.Prunes = a.SyncPolicy.Automated != nil && a.SyncPolicy.Automated.Prune
	a.target.DeletesWith = a.deletesWith()
	rules := a.findProject(cluster)
	refusals := rules.objectionsTo(a)
	for _, fault := range refusals {
		a.target.Fail(fault)
	}
	if len(refusals) > 0 {
		rules = nil // every object would only say the same
	}
	rules.impersonate(a)
	for _, s := range a.sources {
		a.render(s)
	}
	a.sync(rules)
	return a.target
}

func (a *application) listSources() []placedSource {
	var sources []placedSource
	for i, s := range a.Sources {
		sources = append(sources, placedSource{s, specPath.Key("sources").Index(i)})
	}
	switch {
	case a.SourceHydrator != nil: // what it syncs is what it renders from the dry source
		return []placedSource{{a.SourceHydrator.DrySource, specPath.Key("sourceHydrator").Key("drySource")}}
	case len(sources) == 0 && a.Source != nil:
		return []placedSource{{*a.Source, specPath.Key("source")}}
	}
	return sources
}

var refName = regexp.MustCompile(`^[\w-]+$`)

// whyInvalid returns the condition with which Argo CD would refuse to look at the sources.
func (a *application) whyInvalid() *finding.Finding {
	const incomplete = "spec.source.repoURL and either spec.source.path or spec.source.chart are required"
	if len(a.sources) == 0 {
		return a.site.Refuse(specPath, incomplete)
	}
	for i, s := range a.sources {
		hasRef := s.Ref != "" && len(a.Sources) > 0
		switch {
		case s.RepoURL == "" || s.Path == "" && s.Chart == "" && !hasRef:
			return a.site.Refuse(s.at, incomplete)
		case s.Chart != "" && s.TargetRevision == "":
			return a.site.Refuse(s.at, "spec.source.targetRevision is required if the manifest source is a helm chart")
		case hasRef && !refName.MatchString(s.Ref):
			return a.site.Refuse(s.at.Key("ref"), fmt.Sprintf("sources.ref %s cannot contain any special characters except '_' and '-'", s.Ref))
		case hasRef && slices.ContainsFunc(a.sources[:i], func(other placedSource) bool { return other.Ref == s.Ref }):
			return a.site.Refuse(s.at.Key("ref"), "invalid sources: multiple sources had the same `ref` key")
		}
	}
	switch to := a.Destination; {
	case to.Name != "" && to.Server != "":
		return a.site.Refuse(destinationPath, fmt.Sprintf("application destination can't have both name and server defined: %s %s", to.Name, to.Server))
	case to.Name == "" && to.Server == "":
		return a.site.Refuse(destinationPath, "application destination has neither a name nor a server")
	}
	return nil
}

func (a *application) client() deployment.Client {
	client := deployment.Client{
		Namespace:      a.Destination.Namespace,
		Method:         deployment.ClientSide,
		FieldManager:   "argocd-controller",
		DryRunsLocally: true,
		RefusesShared:  slices.Contains(a.SyncPolicy.SyncOptions, "FailOnSharedResource=true"),

		AdoptsAppliedFields: true,
		// Argo CD forces every server-side apply, and leaves field validation at the server's default.
		ForceConflicts:  true,
		FieldValidation: metav1.FieldValidationWarn,
	}
	if client.Namespace == "" {
		client.NoNamespace = "Namespace is missing: neither the object nor the Application's destination names one"
	}
	return client
}

// vaultPlaceholder matches what argocd-vault-plugin fills in. Argo CD can discover that plugin, so no Application need name it.
var vaultPlaceholder = regexp.MustCompile(`<path:[^>]+#[^>]+>|avp\.kubernetes\.io/path`)

// add takes in what a source gave. It notes the values that something may fill in on the way, though Argo CD itself does not.
func (a *application) add(isQuoted substitute.Quoting, items ...*input.Item) {
	for _, item := range items {
		a.target.Objects = append(a.target.Objects, deployment.Object{Item: item})
		if item.Object == nil {
			continue
		}
		substitute.Fill(item, a.site.Variables, isQuoted)
		if vaultPlaceholder.Match(item.Document.Text) {
			item.Lack(sight.Without(NeedsArgo.About("argocd-vault-plugin"), "what argocd-vault-plugin fills in"))
		}
		item.Lack(a.item.Holes.Of(sight.Input)...)
	}
}

// someRevision stands for the commit that is synced, which is not made yet. It has letters, as nearly all do.
const someRevision = "abcdef0123456789abcdef0123456789abcdef01"

// expand fills in Argo CD's build environment. Argo CD has no other variable, but
// one in braces is left as it is, since something may fill it in before Argo CD reads it.
func (a *application) expand(s placedSource, text string) string {
	environment := map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   a.name,
		"ARGOCD_APP_NAMESPACE":              a.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           a.Project,
		"ARGOCD_APP_REVISION":               someRevision,
		"ARGOCD_APP_REVISION_SHORT":         someRevision[:7],
		"ARGOCD_APP_REVISION_SHORT_8":       someRevision[:8],
		"ARGOCD_APP_SOURCE_REPO_URL":        s.RepoURL,
		"ARGOCD_APP_SOURCE_PATH":            s.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
	}
	return os.Expand(text, func(name string) string {
		value, known := environment[name]
		if placeholder := sight.Placeholder(name); !known && strings.Contains(text, placeholder) {
			return placeholder
		}
		return value
	})
}
