site_name: bettifit
site_description: Find which agent-based model explains your cells.
use_directory_urls: false  # so that the site also opens from disk

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  navigation_depth: 3
  highlightjs: false  # it would be fetched from another site
extra_css: [site.css]
markdown_extensions:
  - toc: {permalink: "#"}

nav:
  - Home: index.md
  - Guide:
      - guide/scope.md
      - install.md
      - guide/colab.md
      - guide/your-data.md
      - guide/ideas.md
      - Tutorials:
          - tutorials/measure.md
          - tutorials/fit.md
          - tutorials/conditions.md
          - tutorials/wound.md
          - tutorials/fixed-images.md
          - tutorials/phases.md
          - tutorials/own-model.md
          - tutorials/necrosis.md
          - tutorials/calibrate.md
          - tutorials/paper.md
      - guide/report.md
      - guide/gallery.md
      - guide/glossary.md
  - Reference:
      - Studies:
          - measure.md
          - fit.md
          - migration.md
          - end-points.md
          - verdicts.md
          - mechanisms.md
          - cell-types.md
          - wounds.md
          - conditions.md
          - plates.md
          - phases.md
          - necrosis.md
          - survival.md
          - calibrate.md
          - output.md
          - export.md
      - Your files:
          - tracks.md
          - formats.md
          - masks.md
          - vessels.md
      - Models:
          - Built-in models: models.md
          - tumour.md
          - own-models.md
          - posterior.md
      - Running at scale:
          - bank.md
          - clusters.md
          - arrays.md
          - machines.md
      - Methods:
          - references.md
          - methods.md
          - migration-method.md
          - measure-methods.md
          - calibration-method.md
          - topology.md
          - distances.md
          - interior.md
      - Evidence:
          - benchmarks.md
          - fibroblasts.md
      - Programming:
          - settings.md
          - api.md
          - limits.md
          - architecture.md
