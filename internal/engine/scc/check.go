package scc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// fault is one thing that an SCC has against a Pod.
type fault struct {
	// err is in OpenShift's words, whose paths are often not those of the Pod.
	err *field.Error
	// at is the field of the Pod to change.
	at objpath.Path
}

// checker collects the faults of a Pod that has been filled in, in OpenShift's order.
type checker struct {
	*rules
	pod        *corev1.Pod
	containers []placed
	faults     []fault
}

var sharedContext = objpath.Of("spec", "securityContext")

func (r *rules) check(pod *corev1.Pod) []fault {
	c := &checker{rules: r, pod: pod, containers: containersOf(pod)}
	root := field.NewPath("provider " + r.Name + ": ")
	c.checkPod(root.Child("spec", "securityContext"))
	for _, container := range c.containers {
		c.checkContainer(root.Child(container.list).Index(container.index), container.path().Key("securityContext"), container.Container)
	}
	return c.faults
}

func (p placed) path() objpath.Path {
	return objpath.Of("spec", p.list).Index(p.index)
}

func (c *checker) add(at objpath.Path, err *field.Error) {
	c.faults = append(c.faults, fault{err, at})
}

func (c *checker) checkPod(said *field.Path) {
	spec, shared := &c.pod.Spec, c.pod.Spec.SecurityContext
	if shared.FSGroup != nil {
		c.checkGroups(said, "fsGroup", []int64{*shared.FSGroup}, c.fsGroups)
	}
	c.checkGroups(said, "supplementalGroups", shared.SupplementalGroups, c.podGroups)
	c.checkSeccomp(corev1.SeccompPodAnnotationKey, sharedContext, podSeccomp(c.pod))
	c.checkSELinux(said, sharedContext, shared.SELinuxOptions)
	c.checkHostNetwork(said)
	c.checkHostProcesses(said)
	if c.UserNamespaceLevel == securityv1.NamespaceLevelRequirePod && (spec.HostUsers == nil || *spec.HostUsers) {
		c.add(objpath.Of("spec", "hostUsers"), field.Invalid(said.Child("hostUsers"), spec.HostUsers, "Host Users must be set to false"))
	}
	c.checkSysctls()
	c.checkVolumes(said)
}

func (c *checker) checkContainer(said *field.Path, at objpath.Path, container *corev1.Container) {
	own, shared := cmp.Or(container.SecurityContext, &corev1.SecurityContext{}), c.pod.Spec.SecurityContext
	from := func(isOwn bool) objpath.Path {
		if isOwn {
			return at
		}
		return sharedContext
	}
	c.checkUser(said, from(own.RunAsUser != nil), cmp.Or(own.RunAsUser, shared.RunAsUser), from(own.RunAsNonRoot != nil), cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot))
	c.checkSELinux(said, from(own.SELinuxOptions != nil), cmp.Or(own.SELinuxOptions, shared.SELinuxOptions))
	c.checkSeccomp(corev1.SeccompContainerAnnotationKeyPrefix+container.Name, from(own.SeccompProfile != nil), containerSeccomp(c.pod, container))
	if isTrue(own.Privileged) && !c.AllowPrivilegedContainer {
		c.add(at.Key("privileged"), field.Invalid(said.Child("privileged"), true, "Privileged containers are not allowed"))
	}
	c.checkCapabilities(said, at, own.Capabilities)
	c.checkHostNetwork(said)
	c.checkHostPorts(said)
	c.checkHostProcesses(said)
	if c.ReadOnlyRootFilesystem && !isTrue(own.ReadOnlyRootFilesystem) {
		c.add(at.Key("readOnlyRootFilesystem"), field.Invalid(said.Child("readOnlyRootFilesystem"), false, "ReadOnlyRootFilesystem must be set to true"))
	}
	if isTrue(own.AllowPrivilegeEscalation) && !*c.AllowPrivilegeEscalation {
		c.add(at.Key("allowPrivilegeEscalation"),
			field.Invalid(said.Child("allowPrivilegeEscalation"), true, "Allowing privilege escalation for containers is not allowed"))
	}
}

func within(id int64, ranges ...securityv1.IDRange) bool {
	return slices.ContainsFunc(ranges, func(ids securityv1.IDRange) bool { return ids.Min <= id && id <= ids.Max })
}

func (c *checker) checkGroups(said *field.Path, name string, groups []int64, allowed []securityv1.IDRange) {
	if allowed == nil {
		return
	}
	if len(groups) == 0 {
		c.add(sharedContext.Key(name), field.Invalid(said.Child(name), groups, "unable to validate empty groups against required ranges"))
	}
	for _, group := range groups {
		if !within(group, allowed...) {
			c.add(sharedContext.Key(name), field.Invalid(said.Child(name), groups, fmt.Sprintf("%d is not an allowed group", group)))
		}
	}
}

func (c *checker) checkUser(said *field.Path, userAt objpath.Path, user *int64, nonRootAt objpath.Path, nonRoot *bool) {
	refuse := func(detail string) {
		c.add(userAt.Key("runAsUser"), field.Invalid(said.Child("runAsUser"), *user, detail))
	}
	switch strategy := c.RunAsUser.Type; {
	case strategy == securityv1.RunAsUserStrategyMustRunAs && !within(*user, *c.users):
		refuse(fmt.Sprintf("must be: %d", c.users.Min))
	case strategy == securityv1.RunAsUserStrategyMustRunAsRange && !within(*user, *c.users):
		refuse(fmt.Sprintf("must be in the ranges: [%d, %d]", c.users.Min, c.users.Max))
	case strategy != securityv1.RunAsUserStrategyMustRunAsNonRoot:
	case nonRoot != nil && !*nonRoot:
		c.add(nonRootAt.Key("runAsNonRoot"), field.Invalid(said.Child("runAsNonRoot"), false, "must be true"))
	case user != nil && *user == 0:
		refuse("running with the root UID is forbidden")
	}
}

func (c *checker) checkSeccomp(annotation string, at objpath.Path, profile string) {
	if why := c.whyNotSeccomp(profile); why != "" {
		c.add(at.Key("seccompProfile"), field.Forbidden(field.NewPath("pod", "metadata", "annotations").Key(annotation), why))
	}
}

func (c *checker) checkSELinux(said *field.Path, at objpath.Path, options *corev1.SELinuxOptions) {
	if c.seLinux == nil {
		return
	}
	expect := func(same bool, name, got, want string) {
		if !same {
			c.add(at.Key("seLinuxOptions").Key(name), field.Invalid(said.Child("seLinuxOptions", name), got, "must be "+want))
		}
	}
	expect(canonicalLevel(options.Level) == canonicalLevel(c.seLinux.Level), "level", options.Level, c.seLinux.Level)
	expect(options.Role == c.seLinux.Role, "role", options.Role, c.seLinux.Role)
	expect(options.Type == c.seLinux.Type, "type", options.Type, c.seLinux.Type)
	expect(options.User == c.seLinux.User, "user", options.User, c.seLinux.User)
}

// canonicalLevel sorts the categories, whose order means nothing.
func canonicalLevel(level string) string {
	sensitivity, categories, ok := strings.Cut(level, ":")
	if !ok {
		return level
	}
	return sensitivity + ":" + strings.Join(slices.Sorted(strings.SplitSeq(categories, ",")), ",")
}

func (c *checker) checkCapabilities(said *field.Path, at objpath.Path, capabilities *corev1.Capabilities) {
	if capabilities == nil || slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) {
		return
	}
	for _, added := range capabilities.Add {
		if !slices.Contains(c.DefaultAddCapabilities, added) && !slices.Contains(c.AllowedCapabilities, added) {
			c.add(at.Key("capabilities").Key("add"), field.Invalid(said.Child("capabilities", "add"), string(added), "capability may not be added"))
		}
	}
}

// OpenShift reports the use of the host once for the Pod, and again for each container.

func (c *checker) checkHostNetwork(said *field.Path) {
	c.checkHost(said, "hostNetwork", "network", c.pod.Spec.HostNetwork && !c.AllowHostNetwork)
}

func (c *checker) checkHostProcesses(said *field.Path) {
	c.checkHost(said, "hostPID", "PID", c.pod.Spec.HostPID && !c.AllowHostPID)
	c.checkHost(said, "hostIPC", "IPC", c.pod.Spec.HostIPC && !c.AllowHostIPC)
}

func (c *checker) checkHost(said *field.Path, name, what string, refused bool) {
	if refused {
		c.add(objpath.Of("spec", name), field.Invalid(said.Child(name), true, "Host "+what+" is not allowed to be used"))
	}
}

func (c *checker) checkHostPorts(said *field.Path) {
	if c.AllowHostPorts {
		return
	}
	for _, container := range c.containers {
		for i, port := range container.Ports {
			if port.HostPort > 0 {
				c.add(container.path().Key("ports").Index(i).Key("hostPort"),
					field.Invalid(said.Child(container.list).Index(container.index).Child("hostPort"), port.HostPort, "Host ports are not allowed to be used"))
			}
		}
	}
}

// safeSysctls is OpenShift's list on a current kernel. It lags the kubelet's.
var safeSysctls = strings.Fields(`kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports
	net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl
	net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time net.ipv4.tcp_rmem net.ipv4.tcp_syncookies net.ipv4.tcp_wmem`)

func matchesSysctl(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
}

func (c *checker) checkSysctls() {
	for i, sysctl := range c.pod.Spec.SecurityContext.Sysctls {
		matches := func(pattern string) bool { return matchesSysctl(pattern, sysctl.Name) }
		refuse := func(format string) {
			c.add(sharedContext.Key("sysctls").Index(i), field.Forbidden(field.NewPath("pod", "spec", "securityContext", "sysctls").Index(i), fmt.Sprintf(format, sysctl.Name)))
		}
		if slices.ContainsFunc(c.ForbiddenSysctls, matches) {
			refuse("sysctl %q is not allowed")
		} else if !slices.Contains(safeSysctls, sysctl.Name) && !slices.ContainsFunc(c.AllowedUnsafeSysctls, matches) {
			refuse("unsafe sysctl %q is not allowed")
		}
	}
}

func (c *checker) checkVolumes(said *field.Path) {
	volumes, at := c.pod.Spec.Volumes, objpath.Of("spec", "volumes")
	for i := range volumes {
		kind := typeOf(&volumes[i])
		isSecret := isTokenVolume(&volumes[i]) && allowsVolume(c.constraint, securityv1.FSTypeSecret)
		if !isSecret && !allowsVolume(c.constraint, kind) {
			c.add(at.Index(i), field.Invalid(field.NewPath("spec", "volumes").Index(i), string(kind), string(kind)+" volumes are not allowed to be used"))
		}
	}
	if len(c.AllowedFlexVolumes) == 0 || !allowsVolume(c.constraint, securityv1.FSTypeFlexVolume) {
		return
	}
	for i, volume := range volumes {
		if flex := volume.FlexVolume; flex != nil && !slices.Contains(c.AllowedFlexVolumes, securityv1.AllowedFlexVolume{Driver: flex.Driver}) {
			c.add(at.Index(i).Key("flexVolume").Key("driver"),
				field.Invalid(said.Child("volumes").Index(i).Child("driver"), flex.Driver, "Flexvolume driver is not allowed to be used"))
		}
	}
}
