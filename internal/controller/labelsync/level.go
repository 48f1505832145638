package labelsync

import (
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	psa "k8s.io/pod-security-admission/api"
)

func words(list string) sets.Set[string] {
	return sets.New(strings.Fields(list)...)
}

// These are the syncer's own lists, which lag those of Pod Security admission.
var (
	baselineCapabilities = words("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")
	safeSysctls          = words(`kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start
		net.ipv4.ping_group_range net.ipv4.tcp_syncookies`)
	restrictedVolumes = words("configMap csi downwardAPI emptyDir ephemeral image none persistentVolumeClaim projected secret serviceAccountToken")
	baselineVolumes   = words(`awsElasticBlockStore azureDisk azureFile cephFS cinder fc flexVolume flocker gcePersistentDisk gitRepo
		glusterfs iscsi nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageOS vsphere`)
	containerTypes = words("container_t container_init_t container_kvm_t")
)

// rating is the level of an SCC, with the first field that makes it so loose.
type rating struct {
	level psa.Level
	field string
	err   error
}

func (r *rating) atLeast(level psa.Level, when bool, field string) {
	if when && psa.CompareLevels(level, r.level) < 0 {
		r.level, r.field = level, field
	}
}

// rate judges all that does not depend on the namespace.
func rate(scc *securityv1.SecurityContextConstraints) rating {
	r := rating{level: psa.LevelRestricted}
	r.atLeast(psa.LevelPrivileged, scc.AllowPrivilegedContainer, "allowPrivilegedContainer is true")
	r.atLeast(psa.LevelPrivileged, scc.AllowHostDirVolumePlugin, "allowHostDirVolumePlugin is true")
	r.atLeast(psa.LevelPrivileged, scc.AllowHostNetwork, "allowHostNetwork is true")
	r.atLeast(psa.LevelPrivileged, scc.AllowHostPID, "allowHostPID is true")
	r.atLeast(psa.LevelPrivileged, scc.AllowHostIPC, "allowHostIPC is true")
	r.atLeast(psa.LevelPrivileged, scc.AllowHostPorts, "allowHostPorts is true")
	for _, sysctl := range scc.AllowedUnsafeSysctls {
		r.atLeast(psa.LevelPrivileged, !safeSysctls.Has(sysctl), "allowedUnsafeSysctls has "+sysctl)
	}
	r.rateUser(scc.RunAsUser)
	r.rateVolumes(scc.Volumes)

	r.atLeast(psa.LevelBaseline, scc.AllowPrivilegeEscalation == nil || *scc.AllowPrivilegeEscalation, "allowPrivilegeEscalation is not false")
	for _, capability := range scc.AllowedCapabilities {
		field := "allowedCapabilities has " + string(capability)
		r.atLeast(psa.LevelPrivileged, !baselineCapabilities.Has(string(capability)), field)
		r.atLeast(psa.LevelBaseline, capability != "NET_BIND_SERVICE", field)
	}
	r.atLeast(psa.LevelBaseline, !slices.Contains(scc.RequiredDropCapabilities, "ALL"), "requiredDropCapabilities lacks ALL")

	r.atLeast(psa.LevelPrivileged, scc.SELinuxContext.Type != securityv1.SELinuxStrategyMustRunAs, "seLinuxContext.type is not MustRunAs")
	if options := scc.SELinuxContext.SELinuxOptions; options != nil {
		r.atLeast(psa.LevelPrivileged, options.User != "" || options.Role != "", "seLinuxContext.seLinuxOptions has a user or a role")
		r.atLeast(psa.LevelPrivileged, options.Type != "" && !containerTypes.Has(options.Type), "seLinuxContext.seLinuxOptions.type is "+options.Type)
	}
	r.atLeast(psa.LevelBaseline, len(scc.SeccompProfiles) == 0, "seccompProfiles is empty")
	for _, profile := range scc.SeccompProfiles {
		confined := profile == "runtime/default" || profile == "docker/default" || strings.HasPrefix(profile, "localhost/")
		r.atLeast(psa.LevelPrivileged, !confined, "seccompProfiles has "+profile)
	}
	return r
}

func (r *rating) rateVolumes(volumes []securityv1.FSType) {
	for _, volume := range volumes {
		switch name := string(volume); {
		case volume == securityv1.FSTypeHostPath || volume == securityv1.FSTypeAll:
			r.atLeast(psa.LevelPrivileged, true, "volumes has "+name)
			return
		case baselineVolumes.Has(name):
			r.atLeast(psa.LevelBaseline, true, "volumes has "+name)
		case !restrictedVolumes.Has(name):
			r.err = fmt.Errorf("volumes has the unknown type %q", name)
			return
		}
	}
}

func (r *rating) rateUser(user securityv1.RunAsUserStrategyOptions) {
	switch user.Type {
	case securityv1.RunAsUserStrategyMustRunAsNonRoot:
	case securityv1.RunAsUserStrategyRunAsAny:
		r.atLeast(psa.LevelBaseline, true, "runAsUser.type is RunAsAny")
	case securityv1.RunAsUserStrategyMustRunAs:
		r.atLeast(psa.LevelBaseline, user.UID == nil || *user.UID <= 0, "runAsUser.uid is not above 0")
	case securityv1.RunAsUserStrategyMustRunAsRange:
		r.atLeast(psa.LevelBaseline, !takesNamespaceRange(user) && *user.UIDRangeMin <= 0, "runAsUser.uidRangeMin is not above 0")
	default:
		r.err = fmt.Errorf("runAsUser.type is %q", user.Type)
	}
}

func takesNamespaceRange(user securityv1.RunAsUserStrategyOptions) bool {
	return user.Type == securityv1.RunAsUserStrategyMustRunAsRange && (user.UIDRangeMin == nil || user.UIDRangeMax == nil)
}

// within returns the rating of an SCC in a namespace with the given UID range.
func (c *constraint) within(uidRange string) rating {
	r := c.rating
	if !takesNamespaceRange(c.RunAsUser) {
		return r
	}
	format := "%d-%d"
	if strings.Contains(uidRange, "/") {
		format = "%d/%d"
	}
	var start, second uint32
	if _, err := fmt.Sscanf(uidRange, format, &start, &second); err != nil {
		r.err = fmt.Errorf("it takes the namespace's UID range, and %q does not parse", uidRange)
	}
	r.atLeast(psa.LevelBaseline, start == 0, "runAsUser takes the namespace's UID range, which starts at 0")
	return r
}
