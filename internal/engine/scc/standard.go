package scc

import (
	"slices"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

const clusterAdmins = "system:cluster-admins"

// standard is an SCC that OpenShift installs.
type standard struct {
	*constraint
	// level is the one that label sync gives a Namespace whose ServiceAccount may use it.
	level psa.Level
}

// standards returns them, the strictest first. Each is `restricted` with some changes.
var standards = sync.OnceValue(func() []standard {
	all := []standard{
		derive("restricted", psa.LevelBaseline),
		derive("restricted-v2", psa.LevelRestricted, hardened),
		derive("restricted-v3", psa.LevelRestricted, hardened, userNamespace(1000)),
		derive("nonroot", psa.LevelBaseline, nonRoot),
		derive("nonroot-v2", psa.LevelRestricted, nonRoot, hardened),
		derive("hostnetwork", psa.LevelPrivileged, hostNetwork, namespaceGroups),
		derive("hostnetwork-v2", psa.LevelPrivileged, hostNetwork, namespaceGroups, hardened),
		derive("hostaccess", psa.LevelPrivileged, hostNetwork, hostProcesses, hostPaths()),
		derive("anyuid", psa.LevelBaseline, anyUser, func(c *constraint) {
			c.Priority, c.Groups = new(int32(10)), []string{clusterAdmins}
		}),
		derive("hostmount-anyuid", psa.LevelPrivileged, anyUser, hostPaths(securityv1.FSTypeNFS), func(c *constraint) {
			c.Users = []string{"system:serviceaccount:openshift-infra:pv-recycler-controller"}
		}),
		derive("hostmount-anyuid-v2", psa.LevelPrivileged, anyUser, hostPaths(securityv1.FSTypeNFS), anySELinux),
		derive("nested-container", psa.LevelPrivileged, userNamespace(0), func(c *constraint) {
			c.SELinuxContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "container_engine_t"}
			c.AllowedCapabilities, c.RequiredDropCapabilities = []corev1.Capability{"SETUID", "SETGID"}, nil
			c.SeccompProfiles = []string{"*"}
		}),
		derive("privileged", psa.LevelPrivileged, anyUser, anySELinux, hostNetwork, hostProcesses, hostPaths(), func(c *constraint) {
			c.AllowPrivilegedContainer, c.Volumes = true, []securityv1.FSType{securityv1.FSTypeAll}
			c.AllowedCapabilities, c.RequiredDropCapabilities = []corev1.Capability{securityv1.AllowAllCapabilities}, nil
			c.SeccompProfiles, c.AllowedUnsafeSysctls = []string{"*"}, []string{"*"}
			c.Users = []string{"system:admin", "system:serviceaccount:openshift-infra:build-controller"}
			c.Groups = []string{clusterAdmins, user.NodesGroup, user.SystemPrivilegedGroup}
		}),
	}
	slices.SortFunc(all, func(a, b standard) int { return strictestFirst(a.constraint, b.constraint) })
	return all
})

func derive(name string, level psa.Level, changes ...func(*constraint)) standard {
	c := &constraint{
		AllowPrivilegeEscalation: new(true),
		RequiredDropCapabilities: []corev1.Capability{"KILL", "MKNOD", "SETUID", "SETGID"},
		UserNamespaceLevel:       securityv1.NamespaceLevelAllowHost,
		Volumes:                  []securityv1.FSType{"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected", "secret"},
	}
	c.SetGroupVersionKind(constraintKind.WithVersion("v1"))
	c.Name = name
	c.RunAsUser.Type = securityv1.RunAsUserStrategyMustRunAsRange
	c.SELinuxContext.Type = securityv1.SELinuxStrategyMustRunAs
	c.FSGroup.Type = securityv1.FSGroupStrategyMustRunAs
	c.SupplementalGroups.Type = securityv1.SupplementalGroupsStrategyRunAsAny
	for _, change := range changes {
		change(c)
	}
	return standard{c, level}
}

func hardened(c *constraint) {
	c.AllowedCapabilities, c.RequiredDropCapabilities = []corev1.Capability{"NET_BIND_SERVICE"}, []corev1.Capability{"ALL"}
	c.AllowPrivilegeEscalation, c.SeccompProfiles = new(false), []string{corev1.SeccompProfileRuntimeDefault}
}

func nonRoot(c *constraint) {
	c.RunAsUser.Type, c.FSGroup.Type = securityv1.RunAsUserStrategyMustRunAsNonRoot, securityv1.FSGroupStrategyRunAsAny
}

func anyUser(c *constraint) {
	c.RunAsUser.Type, c.FSGroup.Type = securityv1.RunAsUserStrategyRunAsAny, securityv1.FSGroupStrategyRunAsAny
	c.RequiredDropCapabilities = []corev1.Capability{"MKNOD"}
}

func anySELinux(c *constraint) {
	c.SELinuxContext.Type = securityv1.SELinuxStrategyRunAsAny
}

func namespaceGroups(c *constraint) {
	c.SupplementalGroups.Type = securityv1.SupplementalGroupsStrategyMustRunAs
}

func hostNetwork(c *constraint) {
	c.AllowHostNetwork, c.AllowHostPorts = true, true
}

func hostProcesses(c *constraint) {
	c.AllowHostPID, c.AllowHostIPC = true, true
}

func hostPaths(others ...securityv1.FSType) func(*constraint) {
	return func(c *constraint) {
		c.AllowHostDirVolumePlugin, c.Volumes = true, defaultVolumes(append(c.Volumes, others...), true)
	}
}

// userNamespace requires one, and allows its IDs from the lowest on.
func userNamespace(lowest int64) func(*constraint) {
	return func(c *constraint) {
		ids := securityv1.IDRange{Min: lowest, Max: 65534}
		c.UserNamespaceLevel = securityv1.NamespaceLevelRequirePod
		c.RunAsUser.UIDRangeMin, c.RunAsUser.UIDRangeMax = &ids.Min, &ids.Max
		c.FSGroup.Ranges, c.SupplementalGroups.Ranges = []securityv1.IDRange{ids}, []securityv1.IDRange{ids}
		namespaceGroups(c)
	}
}

// Installed returns the standard SCCs and roles, if they are assumed.
func (p *plugin) Installed() server.Installed {
	if !p.assume {
		return server.Installed{}
	}
	installed := server.Installed{RBAC: standardRBAC()}
	for _, standard := range standards() {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(standard.constraint) // an SCC has nothing that JSON cannot hold
		installed.Objects = append(installed.Objects, &unstructured.Unstructured{Object: fields})
	}
	return installed
}
