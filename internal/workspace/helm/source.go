package helm

import (
	"path/filepath"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/lock"
)

// inventory is what the child found in a chart's folder.
type inventory struct {
	// Paths leads from the name of a file to where it is on the disk.
	Paths map[string]string
	// Dependencies holds those that charts/ lacks, by the name that their templates render under.
	Dependencies map[string]dependency
	// Remote holds those that are to come from the store of pulled charts.
	Remote []remoteChart
}

type remoteChart struct {
	lock.Chart
	// File is the name of its archive within the chart.
	File string
}

// isUsers reports whether the user has the chart's files, so that a fault can be placed in them.
func (r *run) isUsers() bool {
	return r.release.Chart.Folder != "" && !r.release.Chart.IsPulled
}

// text returns the bytes of a file of the chart, or nil. The parent reads a file only to point at it.
func (r *run) text(name string) []byte {
	onDisk, found := r.output.Paths[name]
	if !found {
		return nil
	}
	data, _ := r.release.Chart.Files.ReadFile(onDisk) // The child has just read it.
	return withoutMark(data)
}

// pull returns the archives of the remote dependencies that are to be had.
func (r *run) pull(store *lock.Store) map[string][]byte {
	archives := map[string][]byte{}
	for _, wanted := range r.output.Remote {
		packaged, missing := store.Chart(wanted.Chart)
		archives[wanted.File], r.unpulled[wanted.File] = packaged.Data, missing
	}
	return archives
}

// locate tells a job where its chart is, or returns why that is not to be had.
func (r *Renderer) locate(release *Release, j *job) *finding.Finding {
	switch chart := &release.Chart; {
	case chart.Archive != nil:
		j.Archive = chart.Archive
	case chart.Remote != nil:
		packaged, missing := r.Pulled.Chart(*chart.Remote)
		if missing != nil {
			missing.Place = release.Declared
			return missing
		}
		j.Archive = packaged.Data
	default:
		j.Files, j.Folder = chart.Files.For(chart.Folder), chart.Folder
	}
	return nil
}

// place is where a fault of the whole release is reported.
func (r *Release) place() finding.Place {
	if r.isDeclared() {
		return r.Declared
	}
	return finding.Place{File: filepath.Join(r.Chart.Folder, chartFile)}
}
