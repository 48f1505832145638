package scc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// An SCC names seccomp profiles as the old annotations did, and a Pod may have either form.

func seccompName(profile *corev1.SeccompProfile) string {
	switch {
	case profile == nil:
		return ""
	case profile.Type == corev1.SeccompProfileTypeUnconfined:
		return corev1.SeccompProfileNameUnconfined
	case profile.Type == corev1.SeccompProfileTypeRuntimeDefault:
		return corev1.SeccompProfileRuntimeDefault
	case profile.Type == corev1.SeccompProfileTypeLocalhost && profile.LocalhostProfile != nil:
		return corev1.SeccompLocalhostProfileNamePrefix + *profile.LocalhostProfile
	}
	return ""
}

// seccompField returns nil for a name that is not valid.
func seccompField(name string) *corev1.SeccompProfile {
	switch file, isLocal := strings.CutPrefix(name, corev1.SeccompLocalhostProfileNamePrefix); {
	case name == corev1.SeccompProfileNameUnconfined:
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	case isRuntimeDefault(name):
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	case isLocal && file != "":
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &file}
	}
	return nil
}

func isRuntimeDefault(name string) bool {
	return name == corev1.SeccompProfileRuntimeDefault || name == corev1.DeprecatedSeccompProfileDockerDefault
}

func podSeccomp(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[corev1.SeccompPodAnnotationKey], seccompName(pod.Spec.SecurityContext.SeccompProfile))
}

func containerSeccomp(pod *corev1.Pod, container *corev1.Container) string {
	annotated, isAnnotated := pod.Annotations[corev1.SeccompContainerAnnotationKeyPrefix+container.Name]
	switch shared := pod.Spec.SecurityContext.SeccompProfile; {
	case container.SecurityContext != nil && container.SecurityContext.SeccompProfile != nil:
		return seccompName(container.SecurityContext.SeccompProfile)
	case isAnnotated:
		return annotated
	case shared != nil:
		return seccompName(shared)
	}
	return pod.Annotations[corev1.SeccompPodAnnotationKey]
}

// namedProfiles returns those that the SCC lists, less the wildcard.
func (r *rules) namedProfiles() []string {
	return slices.DeleteFunc(slices.Clone(r.SeccompProfiles), func(name string) bool { return name == "*" })
}

// whyNotSeccomp returns "" for a profile that is allowed.
func (r *rules) whyNotSeccomp(name string) string {
	switch listed := r.SeccompProfiles; {
	case slices.Contains(listed, "*"), slices.Contains(listed, name), len(listed) == 0 && name == "":
		return ""
	case isRuntimeDefault(name) && slices.ContainsFunc(listed, isRuntimeDefault):
		return ""
	case len(listed) == 0:
		return "seccomp may not be set"
	}
	return fmt.Sprintf("%s is not an allowed seccomp profile. Valid values are %v", name, r.SeccompProfiles)
}
