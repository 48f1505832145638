package scc

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file is the admission of SCCs themselves.

// readConstraint decodes and defaults an SCC.
func readConstraint(object server.Object) (*constraint, error) {
	data, _ := object.MarshalJSON() // It came from JSON.
	c := &constraint{}
	if err := json.Unmarshal(data, c); err != nil {
		return nil, err
	}
	c.FSGroup.Type = cmp.Or(c.FSGroup.Type, securityv1.FSGroupStrategyRunAsAny)
	c.SupplementalGroups.Type = cmp.Or(c.SupplementalGroups.Type, securityv1.SupplementalGroupsStrategyRunAsAny)
	c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, new(true))
	c.Users, c.Groups = append([]string{}, c.Users...), append([]string{}, c.Groups...)
	c.Volumes = defaultVolumes(c.Volumes, c.AllowHostDirVolumePlugin)
	return c, nil
}

// defaultVolumes makes the list agree with allowHostDirVolumePlugin, which wins. No list at all means every type.
func defaultVolumes(listed []securityv1.FSType, hostPaths bool) []securityv1.FSType {
	volumes := sets.New(listed...)
	all := listed == nil || volumes.Has(securityv1.FSTypeAll)
	switch {
	case hostPaths && all:
		volumes.Insert(securityv1.FSTypeAll)
	case hostPaths:
		volumes.Insert(securityv1.FSTypeHostPath)
	case all:
		volumes.Insert(slices.Collect(maps.Values(volumeTypes()))...).Delete(securityv1.FSTypeAll, securityv1.FSTypeHostPath)
	case len(listed) == 0:
		volumes.Insert(securityv1.FSTypeNone)
	default:
		volumes.Delete(securityv1.FSTypeHostPath)
	}
	return sets.List(volumes)
}

func defaultConstraint(a admission.Attributes) {
	object := a.GetObject().(server.Object)
	c, err := readConstraint(object)
	if err != nil {
		return // Its schema refuses it, and names the field.
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(c) // An SCC has nothing that JSON cannot hold.
	delete(fields, "metadata")
	maps.Copy(object.Object, fields)
}

func validateConstraint(a admission.Attributes) error {
	c, err := readConstraint(a.GetObject().(server.Object))
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if errs := slices.Concat(strategyErrors(c), capabilityErrors(c), volumeErrors(c), sysctlErrors(c)); len(errs) > 0 {
		return apierrors.NewInvalid(constraintKind, c.Name, errs)
	}
	return nil
}

func strategyErrors(c *constraint) (errs field.ErrorList) {
	if priorityOf(c) < 0 {
		errs = append(errs, field.Invalid(field.NewPath("priority"), *c.Priority, "priority cannot be negative"))
	}
	oneOf := func(name, strategy string, valid ...string) {
		if !slices.Contains(valid, strategy) {
			errs = append(errs, field.Invalid(field.NewPath(name, "type"), strategy, "invalid strategy type.  Valid values are "+strings.Join(valid, ", ")))
		}
	}
	oneOf("runAsUser", string(c.RunAsUser.Type), "MustRunAs", "MustRunAsNonRoot", "MustRunAsRange", "RunAsAny")
	if uid := c.RunAsUser.UID; uid != nil && *uid < 0 {
		errs = append(errs, field.Invalid(field.NewPath("runAsUser", "uid"), *uid, "uid cannot be negative"))
	}
	oneOf("seLinuxContext", string(c.SELinuxContext.Type), "MustRunAs", "RunAsAny")
	return slices.Concat(errs,
		groupErrors("fsGroup", string(c.FSGroup.Type), c.FSGroup.Ranges),
		groupErrors("supplementalGroups", string(c.SupplementalGroups.Type), c.SupplementalGroups.Ranges))
}

func groupErrors(name, strategy string, ranges []securityv1.IDRange) (errs field.ErrorList) {
	if valid := []string{"MustRunAs", "RunAsAny"}; !slices.Contains(valid, strategy) {
		errs = append(errs, field.NotSupported(field.NewPath(name, "type"), strategy, valid))
	}
	for i, ids := range ranges {
		at := field.NewPath(name, "ranges").Index(i)
		if ids.Min < 0 {
			errs = append(errs, field.Invalid(at.Child("min"), ids.Min, "min cannot be negative"))
		}
		if ids.Max < 0 {
			errs = append(errs, field.Invalid(at.Child("max"), ids.Max, "max cannot be negative"))
		}
		if ids.Min > ids.Max {
			errs = append(errs, field.Invalid(at.Child("min"), ids, "min cannot be greater than max"))
		}
	}
	return errs
}

func capabilityErrors(c *constraint) (errs field.ErrorList) {
	notDropped := func(name string, capabilities []corev1.Capability) {
		for _, capability := range capabilities {
			if slices.Contains(c.RequiredDropCapabilities, capability) {
				errs = append(errs, field.Invalid(field.NewPath(name), capability, "capability is listed in "+name+" and requiredDropCapabilities"))
			}
		}
	}
	notDropped("defaultAddCapabilities", c.DefaultAddCapabilities)
	notDropped("allowedCapabilities", c.AllowedCapabilities)
	if slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) && len(c.RequiredDropCapabilities) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("requiredDropCapabilities"), c.RequiredDropCapabilities,
			"required capabilities must be empty when all capabilities are allowed by a wildcard"))
	}
	if isTrue(c.DefaultAllowPrivilegeEscalation) && !*c.AllowPrivilegeEscalation {
		errs = append(errs, field.Invalid(field.NewPath("defaultAllowPrivilegeEscalation"), true,
			"Cannot set DefaultAllowPrivilegeEscalation to true without also setting AllowPrivilegeEscalation to true"))
	}
	return errs
}

func volumeErrors(c *constraint) (errs field.ErrorList) {
	if slices.Contains(c.Volumes, securityv1.FSTypeNone) && len(c.Volumes) > 1 {
		errs = append(errs, field.Invalid(field.NewPath("volumes"), c.Volumes, "if 'none' is specified, no other values are allowed"))
	}
	at := field.NewPath("allowedFlexVolumes")
	if len(c.AllowedFlexVolumes) > 0 && !allowsVolume(c, securityv1.FSTypeFlexVolume) {
		return append(errs, field.Invalid(at, c.AllowedFlexVolumes, "volumes does not include 'flexVolume' or '*', so no flex volumes are allowed"))
	}
	for i, flex := range c.AllowedFlexVolumes {
		if flex.Driver == "" {
			errs = append(errs, field.Required(at.Index(i).Child("driver"), "must specify a driver"))
		}
	}
	return errs
}

const (
	sysctlSyntax    = `([a-z0-9]([-_a-z0-9]*[a-z0-9])?\.)*([a-z0-9][-_a-z0-9]*)?[a-z0-9*]`
	maxSysctlLength = 253
)

func sysctlErrors(c *constraint) field.ErrorList {
	allowedPath, forbiddenPath := field.NewPath("allowedUnsafeSysctls"), field.NewPath("forbiddenSysctls")
	errs := append(patternErrors(allowedPath, c.AllowedUnsafeSysctls), patternErrors(forbiddenPath, c.ForbiddenSysctls)...)
	for i, allowed := range c.AllowedUnsafeSysctls {
		for j, forbidden := range c.ForbiddenSysctls {
			// The narrower of the two is the one at fault.
			if matchesSysctl(forbidden, allowed) {
				errs = append(errs, field.Invalid(allowedPath.Index(i), allowed, "sysctl overlaps with "+forbidden))
			} else if matchesSysctl(allowed, forbidden) {
				errs = append(errs, field.Invalid(forbiddenPath.Index(j), forbidden, "sysctl overlaps with "+allowed))
			}
		}
	}
	return errs
}

func patternErrors(at *field.Path, patterns []string) (errs field.ErrorList) {
	syntax := regexp.MustCompile("^" + sysctlSyntax + "$")
	for i, pattern := range patterns {
		if pattern == "" {
			errs = append(errs, field.Invalid(at.Index(i), pattern, "empty sysctl not allowed"))
		} else if len(pattern) > maxSysctlLength || !syntax.MatchString(pattern) {
			errs = append(errs, field.Invalid(at.Index(i), pattern, fmt.Sprintf("must have at most %d characters and match regex %s", maxSysctlLength, sysctlSyntax)))
		}
	}
	if slices.Contains(patterns, "*") && len(patterns) > 1 {
		errs = append(errs, field.Forbidden(at.Child("items"), "if '*' is present, must not specify other sysctls"))
	}
	return errs
}
