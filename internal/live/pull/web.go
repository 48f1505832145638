package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"
)

const userAgent = "kubeverdict"

func newTransport() *http.Transport {
	const patience = 30 * time.Second
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: patience}).DialContext,
		TLSHandshakeTimeout:   patience,
		ResponseHeaderTimeout: 2 * patience,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   atOnce,
		// Some servers call an archive gzip-encoded, and its digest is that of the packed bytes.
		DisableCompression: true,
	}
}

// client returns a client that uses an access for its own origin alone.
// Every HTTP request goes through one, so that the limit on hosts holds for redirects and token services too.
func (p *Puller) client(with access) *http.Client {
	send := func(request *http.Request) (*http.Response, error) {
		if err := p.options.Hosts.check(request.URL); err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Header.Set("User-Agent", userAgent)
		request.Header.Del("Referer") // its query may be signed
		transport := p.transport
		if originOf(request.URL) == with.origin {
			if with.user != nil {
				password, _ := with.user.Password()
				request.SetBasicAuth(with.user.Username(), password)
			}
			if with.tls != nil {
				transport = transport.Clone()
				transport.TLSClientConfig, transport.DisableKeepAlives = with.tls, true
			}
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		// An answer that says when to come back becomes an error here, since the registry's library drops that header.
		if status := statusOf(response); status.retryAfter > 0 && mayPass(status) {
			_ = response.Body.Close() // nothing of it is wanted
			return nil, status
		}
		return response, nil
	}
	return &http.Client{Transport: roundTripper(send), CheckRedirect: p.redirect}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (p *Puller) redirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times, which is the limit", maxRedirects)
	}
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects from HTTPS to an address without TLS")
	}
	if mirrored, err := url.Parse(p.options.Mirrors.apply(next.URL.String())); err == nil && originOf(next.URL) != originOf(earlier[0].URL) {
		next.URL, next.Host = mirrored, ""
	}
	if originOf(next.URL) != originOf(earlier[0].URL) { // Go would keep it for a subdomain, or another port
		next.Header.Del("Authorization")
	}
	return nil
}

func originOf(address *url.URL) string {
	return address.Scheme + "://" + address.Host
}

// statusError is an answer other than 200.
type statusError struct {
	code       int
	host       string
	retryAfter time.Duration
}

func statusOf(response *http.Response) *statusError {
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // a date counts as none
	return &statusError{code: response.StatusCode, host: response.Request.URL.Host, retryAfter: time.Duration(seconds) * time.Second}
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answers %d %s", e.host, e.code, http.StatusText(e.code))
}

// download returns the body at an address, after any mirror.
func (p *Puller) download(ctx context.Context, address string, with access, limit int64) (body []byte, err error) {
	parsed, err := parseAddress(p.options.Mirrors.apply(address), "https", "http")
	if err != nil {
		return nil, err
	}
	if parsed.User != nil {
		with.origin, with.user, parsed.User = originOf(parsed), parsed.User, nil
	}
	err = p.retry(ctx, func() error {
		body, err = get(ctx, p.client(with), parsed, limit)
		return err
	})
	return body, err
}

func get(ctx context.Context, client *http.Client, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusOf(response)
	}
	if response.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	return readAtMost(response.Body, limit)
}

var errCutOff = errors.New("the download was cut off")

func readAtMost(body io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errCutOff, err)
	case int64(len(data)) > limit:
		return nil, tooLarge(limit)
	}
	return data, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than %d MiB, which is the limit", limit>>20)
}

// retry tries again, twice at most, after a failure that may pass.
func (p *Puller) retry(ctx context.Context, try func() error) error {
	const tries, longestWait = 3, 30 * time.Second
	for tried, wait := 1, p.wait; ; tried, wait = tried+1, wait*4 {
		err := try()
		if err == nil || tried == tries || !mayPass(err) {
			return withoutAddress(err)
		}
		if status, ok := errors.AsType[*statusError](err); ok {
			wait = max(wait, min(status.retryAfter, longestWait))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[*statusError](withoutAddress(err)); ok {
		return status.code == http.StatusRequestTimeout || status.code == http.StatusTooManyRequests || status.code >= 500 && status.code != http.StatusNotImplemented
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTemporary || lookup.IsTimeout
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return true
	}
	return errors.Is(err, errCutOff) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// withoutAddress drops the URL from an error, since a redirect or a token service can put a credential in it.
func withoutAddress(err error) error {
	if onURL, ok := errors.AsType[*url.Error](err); ok {
		return onURL.Err
	}
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return &statusError{code: refusal.StatusCode, host: refusal.URL.Host}
	}
	return err
}
