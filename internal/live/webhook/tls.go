package webhook

import (
	"context"
	"crypto/tls"
	"net/http"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

// TLSFiles names PEM files. ClientCA is optional.
type TLSFiles struct {
	Certificate, Key, ClientCA string
}

// Watch returns a configuration that follows the files until the context ends, as the API server's own does.
func (f TLSFiles) Watch(ctx context.Context) (*tls.Config, error) {
	base := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	serving, err := dynamiccertificates.NewDynamicServingContentFromFiles("serving", f.Certificate, f.Key)
	if err != nil {
		return nil, err
	}
	var clients *dynamiccertificates.DynamicFileCAContent
	var authorities dynamiccertificates.CAContentProvider
	if f.ClientCA != "" {
		if clients, err = dynamiccertificates.NewDynamicCAContentFromFile("clients", f.ClientCA); err != nil {
			return nil, err
		}
		// A kubelet's probe has no certificate, so Guard demands one only of a review.
		authorities, base.ClientAuth = clients, tls.VerifyClientCertIfGiven
	}
	controller := dynamiccertificates.NewDynamicServingCertificateController(base, authorities, serving, nil, nil)
	if err := controller.RunOnce(); err != nil {
		return nil, err
	}
	serving.AddListener(controller)
	go serving.Run(ctx, 1)
	if clients != nil {
		clients.AddListener(controller)
		go clients.Run(ctx, 1)
	}
	go controller.Run(1, ctx.Done())
	return &tls.Config{MinVersion: base.MinVersion, GetConfigForClient: controller.GetConfigForClient}, nil
}

// Guard refuses a caller with no verified certificate, if there is a ClientCA.
func (f TLSFiles) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if f.ClientCA != "" && len(req.TLS.VerifiedChains) == 0 {
			http.Error(w, "a client certificate is required", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, req)
	})
}
