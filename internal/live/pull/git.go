package pull

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// Git is left to the git program, which has the user's credential helpers, SSH keys and proxies.
// It only fetches into a bare repository: no file is checked out, so no hook or filter runs.

var (
	scpAddress = regexp.MustCompile(`^(\w[\w.-]*@)(\w[\w.-]*):`)
	hostName   = regexp.MustCompile(`^[\w:][\w.:-]*$`)
	// revisionName cannot be taken for an option, or for a refspec that writes.
	revisionName = regexp.MustCompile(`^\w[\w./+@=,#-]*$`)
	commitName   = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
)

// gitAddress returns what to hand to git, once it is known to name a host that may be asked.
func (p *Puller) gitAddress(address string) (string, error) {
	address = p.options.Mirrors.apply(address)
	asURL := address
	if match := scpAddress.FindStringSubmatch(address); match != nil {
		asURL = "ssh://" + match[1] + match[2]
	} else if !strings.Contains(address, ":") && !strings.HasPrefix(address, ".") {
		address, asURL = "https://"+address, "https://"+address
	}
	parsed, err := parseAddress(asURL, "https", "http", "ssh")
	if err != nil {
		return "", err
	}
	// Git and Go must agree on the host.
	if !hostName.MatchString(parsed.Hostname()) || strings.ContainsAny(address, "\\#?") || parsed.Scheme == "ssh" && strings.ContainsAny(address, "%[") {
		return "", errors.New("its address is not that of a Git repository")
	}
	return address, p.options.Hosts.check(parsed)
}

func (p *Puller) git(ctx context.Context, repository string, args ...string) *exec.Cmd {
	settings := []string{"--git-dir", repository, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=" + os.DevNull}
	if len(p.options.Hosts) > 0 {
		settings = append(settings, "-c", "http.followRedirects=false") // we would not see where they lead
	}
	git := exec.CommandContext(ctx, "git", append(settings, args...)...)
	git.Env = gitref.Environment("GIT_ALLOW_PROTOCOL=https:http:ssh", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	git.WaitDelay = time.Second
	return git
}

// gitPassing matches git's words for a failure that may pass.
var gitPassing = regexp.MustCompile(`early EOF|RPC failed|Connection reset|timed out|unexpected disconnect|returned error: (?:429|50[0234])|Empty reply|transfer closed`)

var userInMessage = regexp.MustCompile(`://[^/\s]*@`)

// run returns git's output, or an error with the last thing that it said.
func run(git *exec.Cmd) (string, error) {
	output, err := git.Output()
	failed, ok := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("a Git source needs the git program, which is not installed")
	case !ok:
		return string(bytes.TrimSpace(output)), err
	}
	said := userInMessage.ReplaceAllString(strings.TrimSpace(string(failed.Stderr)), "://")
	said, _, _ = strings.Cut(said, "\n\n") // general advice follows
	message := "git: " + cmp.Or(strings.Join(strings.Fields(strings.ReplaceAll(said, "fatal: ", "")), " "), "it was stopped")
	if gitPassing.MatchString(said) {
		return "", fmt.Errorf("%w: %s", errCutOff, message)
	}
	return "", errors.New(message)
}

// listReferences returns the commit or tag object of each reference that matches a pattern.
func (p *Puller) listReferences(ctx context.Context, repository, pattern string) (map[string]string, error) {
	address, err := p.gitAddress(repository)
	if err != nil {
		return nil, err
	}
	var listing string
	err = p.retry(ctx, func() error {
		listing, err = run(p.git(ctx, os.DevNull, "ls-remote", "--refs", "--", address, pattern))
		return err
	})
	references := map[string]string{}
	for line := range strings.Lines(listing) {
		if object, name, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			references[name] = object
		}
	}
	return references, err
}

// revisionOf returns what to ask the remote for.
func (p *Puller) revisionOf(ctx context.Context, entry lock.Entry) (string, error) {
	revision := cmp.Or(entry.Resolved, entry.Revision, "HEAD")
	if entry.Resolved == "" && entry.Version != "" {
		references, err := p.listReferences(ctx, entry.URL, "refs/tags/*")
		if err != nil {
			return "", err
		}
		tags := slices.Sorted(maps.Keys(references))
		for i := range tags {
			tags[i] = strings.TrimPrefix(tags[i], "refs/tags/")
		}
		if entry.Revision == "" {
			tags = slices.DeleteFunc(tags, isPartial)
		}
		if tag, err := pickVersion(tags, entry.Version); err == nil {
			revision = "refs/tags/" + tag
		} else if !revisionName.MatchString(entry.Revision) {
			return "", err
		}
	}
	if !revisionName.MatchString(revision) {
		return "", fmt.Errorf("%q is not the name of a branch, a tag or a commit", revision)
	}
	return revision, nil
}

func (p *Puller) fetchGit(ctx context.Context, entry lock.Entry) (lock.Entry, error) {
	address, err := p.gitAddress(entry.URL)
	if err != nil {
		return entry, err
	}
	revision, err := p.revisionOf(ctx, entry)
	if err != nil {
		return entry, err
	}
	bare, err := p.options.Cache.Draft()
	if err != nil {
		return entry, err
	}
	defer os.RemoveAll(bare)
	ctx, stop := limitGrowth(ctx, bare)
	defer stop()

	if entry.Resolved, err = p.fetchCommit(ctx, bare, address, revision); err == nil {
		entry.Digest, err = p.options.Cache.PutTree(func(folder string) error { return p.export(ctx, bare, entry.Resolved, folder) })
	}
	if err != nil {
		return entry, cmp.Or(context.Cause(ctx), err)
	}
	return entry, nil
}

// fetchCommit asks for the one commit first. Some servers cannot give that, and none can by a short name.
func (p *Puller) fetchCommit(ctx context.Context, bare, address, revision string) (string, error) {
	if _, err := run(p.git(ctx, bare, "init", "--quiet", "--bare", "--template=")); err != nil {
		return "", err
	}
	fetch := func(args ...string) error {
		args = append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args...)
		return p.retry(ctx, func() error {
			_, err := run(p.git(ctx, bare, args...))
			return err
		})
	}
	fetched := "FETCH_HEAD"
	err := fetch("--depth=1", "--", address, revision)
	switch {
	case err == nil || errors.Is(err, errCutOff):
	case commitName.MatchString(revision):
		fetched, err = revision, fetch("--", address, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
	case strings.Contains(err.Error(), "shallow"):
		err = fetch("--", address, revision)
	}
	if err != nil {
		return "", err
	}
	commit, err := run(p.git(ctx, bare, "rev-parse", "--verify", "--quiet", fetched+"^{commit}"))
	if err != nil {
		return "", fmt.Errorf("the repository has no commit %s", revision)
	}
	return commit, nil
}

// export writes a commit's files as they are stored, whatever its attributes and the user's settings say.
func (p *Puller) export(ctx context.Context, bare, commit, folder string) error {
	const asStored = "* -export-ignore -export-subst -filter -text -eol -ident -working-tree-encoding\n"
	if err := os.MkdirAll(filepath.Join(bare, "info"), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(bare, "info", "attributes"), []byte(asStored), 0o666); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	git := p.git(ctx, bare, "archive", "--format=tar", commit)
	stream, err := git.StdoutPipe()
	if err != nil {
		return err
	}
	if err := git.Start(); err != nil {
		return err
	}
	if err := unpack(stream, folder); err != nil {
		cancel()
		_ = git.Wait() // we have stopped it
		return err
	}
	return git.Wait()
}

// limitGrowth ends a context once a folder has grown past the limit, since git has no such setting.
func limitGrowth(ctx context.Context, folder string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go wait.UntilWithContext(ctx, func(context.Context) {
		if sizeOf(folder) > maxTreeBytes {
			cancel(tooLarge(maxTreeBytes))
		}
	}, 200*time.Millisecond)
	return ctx, func() { cancel(nil) }
}

// sizeOf passes over what vanishes while it counts.
func sizeOf(folder string) (size int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
