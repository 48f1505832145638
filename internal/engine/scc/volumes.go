package scc

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

// volumeTypes gives an SCC's name for each field of a volume's source, by the field's index.
var volumeTypes = sync.OnceValue(func() map[int]securityv1.FSType {
	renamed := map[string]securityv1.FSType{"cephfs": securityv1.FSTypeCephFS, "storageos": securityv1.FSStorageOS, "vsphereVolume": securityv1.FSTypeVsphereVolume}
	types := map[int]securityv1.FSType{}
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		types[field.Index[0]] = cmp.Or(renamed[name], securityv1.FSType(name))
	}
	return types
})

// typeOf takes a volume with no source for an emptyDir, as defaulting does.
func typeOf(volume *corev1.Volume) securityv1.FSType {
	source := reflect.ValueOf(&volume.VolumeSource).Elem()
	for i := range source.NumField() {
		if !source.Field(i).IsZero() {
			return volumeTypes()[i]
		}
	}
	return securityv1.FSTypeEmptyDir
}

func allowsVolume(c *constraint, kind securityv1.FSType) bool {
	return slices.Contains(c.Volumes, kind) || slices.Contains(c.Volumes, securityv1.FSTypeAll)
}

// certificateFiles gives the one key that each ConfigMap of the token's volume has.
var certificateFiles = map[string]string{"kube-root-ca.crt": "ca.crt", "openshift-service-ca.crt": "service-ca.crt"}

// isTokenVolume reports whether a volume holds only what is mounted for a ServiceAccount, which was once a Secret.
func isTokenVolume(volume *corev1.Volume) bool {
	return volume.Projected != nil && !slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool { return !isTokenSource(source) })
}

func isTokenSource(source corev1.VolumeProjection) bool {
	token, certificate, downward := source.ServiceAccountToken, source.ConfigMap, source.DownwardAPI
	isOther := func(item corev1.DownwardAPIVolumeFile) bool {
		return item.Path != "namespace" || item.FieldRef == nil || *item.FieldRef != corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}
	}
	switch {
	case token != nil && (token.Path != "token" || token.Audience != ""):
		return false
	case certificate != nil && !isCertificate(certificate):
		return false
	case downward != nil && slices.ContainsFunc(downward.Items, isOther):
		return false
	}
	return token != nil || certificate != nil || downward != nil
}

func isCertificate(source *corev1.ConfigMapProjection) bool {
	file, known := certificateFiles[source.Name]
	return known && len(source.Items) == 1 && source.Items[0].Key == file && source.Items[0].Path == file
}
