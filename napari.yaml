name: napari-graphcut-priors
display_name: Graph cut priors
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: napari-graphcut-priors.objects
      title: Objects
      python_name: napari_graphcut_priors.widgets.panels.objects:ObjectsPanel
    - id: napari-graphcut-priors.generated_em
      title: Open a generated EM stack
      python_name: napari_graphcut_priors.widgets.samples:generated_em
    - id: napari-graphcut-priors.generated_mitochondria
      title: Open a generated stack with mitochondria
      python_name: napari_graphcut_priors.widgets.samples:generated_mitochondria
    - id: napari-graphcut-priors.generated_slice
      title: Open a generated slice with faint membranes
      python_name: napari_graphcut_priors.widgets.samples:generated_slice
    - id: napari-graphcut-priors.generated_study
      title: Open the first of a folder of generated retinal scans
      python_name: napari_graphcut_priors.widgets.samples:generated_study
    - id: napari-graphcut-priors.nerve_cord
      title: Download the fly nerve cord stack
      python_name: napari_graphcut_priors.widgets.samples:nerve_cord
    - id: napari-graphcut-priors.spinal_cord
      title: Download the rat spinal cord image
      python_name: napari_graphcut_priors.widgets.samples:spinal_cord
    - id: napari-graphcut-priors.tissue_layers
      title: Tissue layers
      python_name: napari_graphcut_priors.widgets.panels.tissue_layers:LayersPanel
    - id: napari-graphcut-priors.generated_layers
      title: Open generated tissue layers
      python_name: napari_graphcut_priors.widgets.panels.tissue_layers:generated_layers
    - id: napari-graphcut-priors.measure
      title: Measure
      python_name: napari_graphcut_priors.widgets.panels.measure:MeasurePanel
    - id: napari-graphcut-priors.regions
      title: Regions
      python_name: napari_graphcut_priors.widgets.panels.regions:RegionsPanel
    - id: napari-graphcut-priors.read_image
      title: Open an image with its scale and units
      python_name: napari_graphcut_priors.widgets.image_reader:get_reader
    - id: napari-graphcut-priors.read_annotation
      title: Open a saved annotation
      python_name: napari_graphcut_priors.widgets.annotation_reader:get_reader
  readers:
    - command: napari-graphcut-priors.read_annotation
      filename_patterns: ["*.graphcut"]
      accepts_directories: true
    - command: napari-graphcut-priors.read_image
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.zarr", "*.h5", "*.hdf5", "*.hdf",
         "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.mrc.gz", "*.map.gz", "*.nii", "*.nii.gz"]
  widgets:
    - command: napari-graphcut-priors.objects
      display_name: Objects
    - command: napari-graphcut-priors.tissue_layers
      display_name: Tissue layers
    - command: napari-graphcut-priors.regions
      display_name: Regions
    - command: napari-graphcut-priors.measure
      display_name: Measure
  menus:
    napari/layers/segment:
      - command: napari-graphcut-priors.objects
      - command: napari-graphcut-priors.tissue_layers
      - command: napari-graphcut-priors.regions
    napari/layers/measure:
      - command: napari-graphcut-priors.measure
  sample_data:
    - key: generated_layers
      display_name: Tissue layers (generated)
      command: napari-graphcut-priors.generated_layers
    - key: generated_em
      display_name: EM-like stack (generated)
      command: napari-graphcut-priors.generated_em
    - key: generated_mitochondria
      display_name: Mitochondria (generated)
      command: napari-graphcut-priors.generated_mitochondria
    - key: generated_slice
      display_name: Dense slice (generated)
      command: napari-graphcut-priors.generated_slice
    - key: generated_study
      display_name: Folder of retinal scans (generated)
      command: napari-graphcut-priors.generated_study
    - key: nerve_cord
      display_name: Fly nerve cord, ssTEM (Gerhard et al. 2013, CC BY-NC-SA; download)
      command: napari-graphcut-priors.nerve_cord
    - key: spinal_cord
      display_name: Rat spinal cord, SEM (Zaimi, Cohen-Adad et al., MIT; download)
      command: napari-graphcut-priors.spinal_cord
