package builtin

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
)

// CreateUntracked is upstream's create handler less its codecs and its field manager.
// It takes over a versioned object, and returns the stored one in the internal version.
func (e *Endpoint) CreateUntracked(ctx context.Context, object runtime.Object, options *metav1.CreateOptions, admit admission.Interface) (runtime.Object, error) {
	creater, creates := e.storage.(rest.Creater)
	if _, patches := e.storage.(rest.Patcher); !creates || !patches {
		return nil, errors.ErrUnsupported
	}
	scope := e.scope()
	scope.Defaulter.Default(object)
	internal, err := scope.UnsafeConvertor.ConvertToVersion(object, scope.HubGroupVersion)
	if err != nil {
		return nil, err
	}
	metadata, err := meta.Accessor(internal)
	if err != nil {
		return nil, err
	}
	namespace := request.NamespaceValue(ctx)
	rest.WipeObjectMetaSystemFields(metadata)
	if err := rest.EnsureObjectNamespaceMatchesRequestNamespace(rest.ExpectedNamespaceForResource(namespace, e.Resource), metadata); err != nil {
		return nil, err
	}
	warning.AddWarning(ctx, "", e.deprecation)
	who, _ := request.UserFrom(ctx)
	attributes := admission.NewAttributesRecord(internal, nil, e.Kind, namespace, metadata.GetName(), e.Resource, "", admission.Create, options, len(options.DryRun) > 0, who)
	if err := admit.(admission.MutationInterface).Admit(ctx, attributes, scope); err != nil {
		return nil, err
	}
	return creater.Create(ctx, internal, rest.AdmissionToValidateObjectFunc(admit, attributes, scope), options)
}
