package helm

import (
	"cmp"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

const resourcePolicyAnnotation = "helm.sh/resource-policy"

// phases holds what differs between an install and an upgrade.
type phases struct {
	pre, post helmrelease.HookEvent
	status    common.Status
}

var (
	installing = phases{pre: helmrelease.HookPreInstall, post: helmrelease.HookPostInstall, status: common.StatusPendingInstall}
	upgrading  = phases{pre: helmrelease.HookPreUpgrade, post: helmrelease.HookPostUpgrade, status: common.StatusPendingUpgrade}
)

// plan lays out one action, wave by wave.
type plan struct {
	release *Release
	action  Action
	phases  phases
	earlier installed
	// wave is the last that has been given out.
	wave int
	// objects holds how each item is treated.
	objects map[*input.Item]*deployment.Object
}

// Install returns what `helm install` sends or, if the base or the state has the release, what `helm upgrade` does.
func (r *Renderer) Install(release Release) deployment.Deployment {
	cluster := r.Cluster()
	p := &plan{release: &release, action: release.OnInstall, phases: installing, objects: map[*input.Item]*deployment.Object{}}
	p.earlier = r.earlier(&release, cluster.Objects)
	if p.isUpgrade() {
		p.action, p.phases = release.OnUpgrade, upgrading
	}

	j := newJob(&release, cluster, p.earlier.revision+1)
	j.Connected, j.InstallsCRDs, j.SkipSchema = true, p.sendsCRDs(), j.SkipSchema || p.action.SkipSchema
	j.APIVersions = append(j.APIVersions, p.earlier.served()...)
	result := deployment.Deployment{Key: release.Key, Client: p.client(), Prunes: true}
	if release.isDeclared() || release.ownsValues || r.KeepValues { // The command line's values go to every chart, and are meant for some.
		release.NotesTo = &result
	}
	rendered := r.render(&release, j, slices.Concat(cluster.Objects, p.earlier.objects))
	rendered.templates = release.postRender(rendered.templates)

	for _, item := range p.layOut(rendered, j.APIVersions) {
		result.Objects = append(result.Objects, *p.treat(item))
	}
	if len(rendered.crds)+len(rendered.templates) > 0 {
		r.remember(&release, installed{revision: j.Release.Revision, objects: remaining(result.Objects)})
	}
	return result
}

func (p *plan) isUpgrade() bool {
	return p.earlier.revision > 0
}

func (p *plan) sendsCRDs() bool {
	return p.action.CRDs != SkipCRDs && (p.action.CRDs != 0 || !p.isUpgrade())
}

func (p *plan) client() deployment.Client {
	client := deployment.Client{AdoptsOwnFields: true, Namespace: p.release.Namespace, FieldManager: "helm"}
	switch {
	case p.action.ForceReplace:
		client.Method = deployment.Replace
	case p.action.ClientSide:
		client.Method, client.FieldValidation = deployment.ThreeWay, metav1.FieldValidationWarn
	case p.release.isDeclared(): // otherwise the command line chooses
		client.Method = deployment.ServerSide
	}
	return client
}

func (r *Release) postRender(items []*input.Item) []*input.Item {
	if r.PostRender == nil || len(items) == 0 {
		return items
	}
	var given, aside []*input.Item
	for _, item := range items {
		if item.Object != nil && (r.PostRenderHooks || !hookOf(item).isHook()) {
			given = append(given, item)
		} else {
			aside = append(aside, item)
		}
	}
	return append(r.PostRender(given), aside...)
}

// treat returns how an item is treated, to be filled in.
func (p *plan) treat(item *input.Item) *deployment.Object {
	if p.objects[item] == nil {
		p.objects[item] = &deployment.Object{Item: item}
	}
	return p.objects[item]
}

// layOut gives each item its wave in Helm's order, and returns them all in the order of the report.
func (p *plan) layOut(rendered manifests, served []string) []*input.Item {
	if len(rendered.crds)+len(rendered.templates) == 0 {
		return rendered.faults
	}
	var ordinary []*input.Item
	var hooks []hook
	for _, item := range rendered.templates {
		switch h := hookOf(item); {
		case h.unknownEvent != "":
			p.treat(item).Skipped = "Helm drops it, since it knows no hook " + h.unknownEvent
		case h.isHook() && p.action.NoHooks:
			p.treat(item).Skipped = "a hook, and hooks are turned off"
		case h.isHook() && p.isUpgrade() && h.runsOnlyAtInstall():
			p.treat(item).Skipped = "a hook of the install, and this is an upgrade"
		case h.isHook() && h.isOnlyTest() && !p.release.RunsTests:
			p.treat(item).Skipped = "a test, which only `helm test` sends"
		case h.isHook():
			hooks = append(hooks, h)
		default:
			ordinary = append(ordinary, item)
		}
	}
	slices.SortStableFunc(hooks, byWeight)

	p.addCRDs(rendered.crds)
	implied := p.addImplied(rendered.recordIsTooLarge)
	hooks = p.addHooks(hooks, func(h hook) bool { return slices.Contains(h.events, p.phases.pre) })
	p.addOrdinary(ordinary, p.lateKinds(rendered, served))
	hooks = p.addHooks(hooks, func(h hook) bool { return slices.Contains(h.events, p.phases.post) })
	// The rest wait for a test, a rollback, an upgrade or the end, and then meet the release as it is now.
	p.addHooks(hooks, func(hook) bool { return true })
	p.refuseNameless(rendered.templates)
	return slices.Concat(rendered.faults, rendered.crds, rendered.templates, implied)
}

// refuseNameless refuses what has only a generateName, if the release is known to be applied on the server's side.
func (p *plan) refuseNameless(items []*input.Item) {
	if p.client().Method != deployment.ServerSide {
		return
	}
	for _, item := range items {
		if item.Object != nil && item.Object.GetName() == "" && item.Object.GetGenerateName() != "" {
			p.treat(item).Refusal = func(string) string {
				return "resource name may not be empty: a server-side apply cannot use generateName"
			}
		}
	}
}

func (p *plan) nextWave() int {
	p.wave++
	return p.wave
}

func (p *plan) addCRDs(items []*input.Item) {
	wave := p.nextWave()
	for _, item := range items {
		object := p.treat(item)
		object.Wave, object.Kept = wave, true
		switch {
		case p.release.TakesOnlyCRDs && item.Object != nil && item.Object.GetKind() != definitionKind:
			object.Skipped = "in crds/, from which the deployer takes only CRDs"
		case p.action.CRDs == ReplaceCRDs:
			object.Method = deployment.Replace
		case p.action.CRDs == SkipCRDs && !p.isUpgrade():
			object.Skipped = "in crds/, which the release skips"
		case p.action.CRDs != 0 || p.isUpgrade() || p.action.ClientSide:
			object.IfPresent = deployment.Leave
		}
	}
}

// addImplied returns the objects that Helm makes by itself.
func (p *plan) addImplied(recordIsTooLarge bool) []*input.Item {
	wave := p.nextWave()
	var items []*input.Item
	imply := func(made *unstructured.Unstructured, ifPresent deployment.IfPresent) {
		place := p.release.place()
		item := &input.Item{Object: made, Document: &input.Document{File: place.File}, Origin: func(objpath.Path) finding.Place { return place }}
		p.objects[item] = &deployment.Object{Item: item, Wave: wave, Implied: true, Kept: true, IfPresent: ifPresent}
		items = append(items, item)
	}
	if p.release.CreateNamespace {
		namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
		namespace.SetName(p.release.Namespace)
		namespace.SetLabels(map[string]string{"name": p.release.Namespace})
		imply(namespace, deployment.Leave)
	}
	imply(newRecord(p.release.Name, p.release.storageNamespace(), p.earlier.revision+1, p.phases.status.String(), recordIsTooLarge), deployment.Leave)
	return items
}

// addHooks gives a wave to each hook of one event, and returns the others.
func (p *plan) addHooks(hooks []hook, runs func(hook) bool) (rest []hook) {
	var run []hook
	for _, h := range hooks {
		if runs(h) {
			run = append(run, h)
		} else {
			rest = append(rest, h)
		}
	}
	last := p.wave + len(run)
	for _, h := range run {
		object := p.treat(h.item)
		object.Wave, object.Kept = p.nextWave(), true
		if h.deletedOn(helmrelease.HookBeforeHookCreation) || h.deletedOn(helmrelease.HookSucceeded) {
			object.IfPresent = deployment.Recreate
		}
		// A hook is sent once, so one that a later event would make again has to stay for that event's other hooks.
		if h.deletedOn(helmrelease.HookSucceeded) && !slices.ContainsFunc(rest, h.sharesEventWith) {
			object.DeletedAfter = last
		}
	}
	return rest
}

func (p *plan) addOrdinary(items []*input.Item, late lateKinds) {
	wave := p.nextWave()
	for _, item := range items {
		object := p.treat(item)
		object.Wave = wave
		if item.Object == nil {
			continue
		}
		policy, _ := annotation(item, resourcePolicyAnnotation)
		object.Kept = policy == "keep"
		if refusal := cmp.Or(late.whyNotMapped(item.Object), whyNotNamed(item.Object), whyRedrawn(item)); refusal != "" {
			object.Refusal = func(string) string { return refusal }
		}
		mark(p.release, item.Object)
		if !p.action.TakeOwnership {
			object.Objection = func(stored *unstructured.Unstructured) string { return whyNotAdopted(p.release, stored) }
		}
	}
}

func whyNotNamed(object *unstructured.Unstructured) string {
	if object.GetName() != "" && object.GetGenerateName() != "" {
		return "metadata.name and metadata.generateName cannot both be set"
	}
	return ""
}

func (p *plan) lateKinds(rendered manifests, served []string) lateKinds {
	late := lateKinds{}
	if p.isUpgrade() && p.earlier.objects == nil {
		return late // we have not seen what the earlier revision installed
	}
	for _, kind := range servedByItems(rendered.templates) {
		late[kind] = "Helm looks up every kind before it sends the CRD in templates/; move that to crds/, or install it first"
	}
	for _, kind := range servedByItems(rendered.crds) {
		late[kind] = "`helm upgrade` never installs what is new in crds/; apply the CRD first"
		if p.sendsCRDs() || p.release.isDeclared() { // a deployer may have another way to install it
			delete(late, kind)
		}
	}
	for _, kind := range served {
		delete(late, kind)
	}
	return late
}

// remaining returns the objects that an action leaves in the cluster.
func remaining(objects []deployment.Object) []*unstructured.Unstructured {
	kept := []*unstructured.Unstructured{}
	for _, object := range objects {
		if object.Object != nil && object.Skipped == "" && object.DeletedAfter == 0 && !object.Implied {
			kept = append(kept, object.Object)
		}
	}
	return kept
}
