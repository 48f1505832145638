package scc

import (
	"cmp"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// placed is a container, with its place in a Pod's spec.
type placed struct {
	*corev1.Container
	list  string
	index int
}

// containersOf returns them in the order in which OpenShift reports them.
func containersOf(pod *corev1.Pod) (all []placed) {
	spec := &pod.Spec
	for i := range spec.InitContainers {
		all = append(all, placed{&spec.InitContainers[i], "initContainers", i})
	}
	for i := range spec.Containers {
		all = append(all, placed{&spec.Containers[i], "containers", i})
	}
	for i := range spec.EphemeralContainers {
		all = append(all, placed{(*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), "ephemeralContainers", i})
	}
	return all
}

// fill sets what a Pod leaves unset. Afterwards the Pod has a security context.
func (r *rules) fill(pod *corev1.Pod) {
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	pod.Spec.SecurityContext = shared
	if shared.SupplementalGroups == nil && r.podGroups != nil {
		shared.SupplementalGroups = []int64{r.podGroups[0].Min}
	}
	if shared.FSGroup == nil && r.fsGroups != nil {
		shared.FSGroup = new(r.fsGroups[0].Min)
	}
	shared.SELinuxOptions = cmp.Or(shared.SELinuxOptions, r.seLinux.DeepCopy())

	profile := podSeccomp(pod)
	if profile == "" && shared.SeccompProfile == nil {
		profile = cmp.Or(r.namedProfiles()...)
	}
	if profile != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.SeccompPodAnnotationKey, profile)
		shared.SeccompProfile = seccompField(profile)
	}

	for _, container := range containersOf(pod) {
		own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		if profile, ok := pod.Annotations[corev1.SeccompContainerAnnotationKeyPrefix+container.Name]; ok {
			own.SeccompProfile = seccompField(profile)
		}
		r.fillContainer(own, shared)
		if *own != (corev1.SecurityContext{}) {
			container.SecurityContext = own
		}
	}
}

func (r *rules) fillContainer(own *corev1.SecurityContext, shared *corev1.PodSecurityContext) {
	if own.RunAsUser == nil && shared.RunAsUser == nil && r.users != nil {
		own.RunAsUser = new(r.users.Min)
	}
	user := cmp.Or(own.RunAsUser, shared.RunAsUser)
	nonRoot := user != nil && *user > 0 || user == nil && r.RunAsUser.Type == securityv1.RunAsUserStrategyMustRunAsNonRoot
	if nonRoot && own.RunAsNonRoot == nil && shared.RunAsNonRoot == nil {
		own.RunAsNonRoot = new(true)
	}
	own.Capabilities = r.capabilitiesFor(own.Capabilities)
	if r.ReadOnlyRootFilesystem && own.ReadOnlyRootFilesystem == nil {
		own.ReadOnlyRootFilesystem = new(true)
	}

	escalates := isTrue(own.Privileged) || own.Capabilities != nil && slices.Contains(own.Capabilities.Add, "CAP_SYS_ADMIN")
	switch {
	case own.AllowPrivilegeEscalation != nil:
	case r.DefaultAllowPrivilegeEscalation != nil && !escalates:
		own.AllowPrivilegeEscalation = new(*r.DefaultAllowPrivilegeEscalation)
	case !*r.AllowPrivilegeEscalation:
		own.AllowPrivilegeEscalation = new(false)
	}
}

// capabilitiesFor leaves a container's lists in their order, unless one of them grows.
func (r *rules) capabilitiesFor(asked *corev1.Capabilities) *corev1.Capabilities {
	own := cmp.Or(asked, &corev1.Capabilities{})
	added, dropped := sets.New(own.Add...), sets.New(own.Drop...)
	toAdd := sets.New(r.DefaultAddCapabilities...).Difference(dropped)
	if added.IsSuperset(toAdd) && dropped.HasAll(r.RequiredDropCapabilities...) {
		return asked
	}
	return &corev1.Capabilities{Add: sets.List(added.Union(toAdd)), Drop: sets.List(dropped.Insert(r.RequiredDropCapabilities...))}
}

func isTrue(flag *bool) bool {
	return flag != nil && *flag
}
